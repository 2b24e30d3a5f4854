import json
import secrets
from http.server import BaseHTTPRequestHandler, HTTPServer


def respond(path, request):
    if path == "/customize":
        return {"relatedResources": [{"apiVersion": "v1", "resource": "configmaps", "names": ["team"]}]}
    if path == "/finalize":
        return {"labels": {"account": None}, "finalized": not request["attachments"]["ServiceAccount.v1"]}

    name = request["object"]["metadata"]["annotations"]["account"] or secrets.token_hex()
    metadata = {"name": name, "labels": request["related"]["ConfigMap.v1"]["team"]["data"]}
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}
    return {"attachments": [account], "labels": {"account": name}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(respond(self.path, request)).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    HTTPServer(("", 80), Handler).serve_forever()
