"""A mutating admission webhook for tests: webhook.py CONTROL_PLANE_DIR PORT BEHAVIOUR CALLED_FILE.

With `rewrite` it sets data.value to "rewritten". With `throttle` it answers 429, and with `hang` never.
With `inject` it gives a new Pod a sidecar and another probe, as a service mesh does.
The object called `probe` is let through, and only makes CALLED_FILE. Those whose names start with
`healthy` are let through too.
"""

import base64
import json
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

plane, port, behaviour, called = sys.argv[1:]

REWRITE = {"op": "add", "path": "/data/value", "value": "rewritten"}
INJECTION = [
    {"op": "replace", "path": "/spec/containers/0/readinessProbe/httpGet/port", "value": 15020},
    {"op": "add", "path": "/spec/containers/0", "value": {"name": "proxy", "image": "proxy:1"}},
]


def verdict(request):
    if request["name"] == "probe":
        Path(called).touch()
        return {"allowed": True}
    if request["name"].startswith("healthy"):
        return {"allowed": True}
    print("called for", request["name"], flush=True)
    if behaviour == "hang":
        threading.Event().wait()
    if behaviour == "throttle":
        status = {"code": 429, "message": "slow down", "details": {"retryAfterSeconds": 30}}
        return {"allowed": False, "status": status}
    patch = json.dumps(INJECTION if behaviour == "inject" else [REWRITE])
    return {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        review["response"] = {"uid": request["uid"], **verdict(request)}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())


class Server(ThreadingHTTPServer):
    request_queue_size = 256


server = Server(("127.0.0.1", int(port)), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(f"{plane}/tls.crt", f"{plane}/tls.key")
server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
print("listening", flush=True)
server.serve_forever()
