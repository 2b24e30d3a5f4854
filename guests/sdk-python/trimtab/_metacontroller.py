"""Exports `hook.py`, a Metacontroller hook, as `trimtab:reconcile-json/webhook`.

The file runs during the build, as a script. Its `HTTPServer` listens on nothing, and only hands over its handler.
A file with no server has functions instead, each named as the last part of its webhook's path.
"""

import http.client
import http.server
import io
import json
import runpy
from typing import Any, Self

from wit_world import exports
from wit_world.imports import host  # noqa: F401

from trimtab._sandbox import answer, fix_the_seed, refuse_random
from trimtab.module import Error

handlers: list[type[http.server.BaseHTTPRequestHandler]] = []


class Server:
    def __init__(self, _address: object, handler: type[http.server.BaseHTTPRequestHandler]) -> None:
        handlers.append(handler)

    def serve_forever(self) -> None:
        pass

    def server_close(self) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


class Connection:
    """One request and its response, in place of a socket."""

    def __init__(self, incoming: bytes) -> None:
        self.incoming = incoming
        self.sent = b""

    def makefile(self, *_: object) -> io.BytesIO:
        return io.BytesIO(self.incoming)

    def sendall(self, data: bytes) -> None:
        self.sent += data


def serve(path: str, request: str) -> object:
    body = request.encode()
    head = f"POST {path} HTTP/1.0\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    connection: Any = Connection(head.encode() + body)
    handlers[-1](connection, ("trimtab", 0), connection)

    reply: Any = Connection(connection.sent)
    response = http.client.HTTPResponse(reply)
    response.begin()
    text = response.read().decode()
    if response.status != http.client.OK:
        raise Error(f"the hook answered {path} with {response.status}: {text}", retry=True)
    return json.loads(text)


def call(path: str, request: str) -> object:
    name = path.rpartition("/")[2] or "sync"
    if name not in script:
        raise Error(f"hook.py starts no HTTPServer, and has no function `{name}` for {path}")
    return script[name](json.loads(request))


fix_the_seed()
refuse_random()
for server in ["HTTPServer", "ThreadingHTTPServer"]:
    setattr(http.server, server, Server)
# It would log a line for each request.
setattr(http.server.BaseHTTPRequestHandler, "log_request", lambda *_: None)  # noqa: B010
script = runpy.run_path("/0/hook.py", run_name="__main__")


class Webhook(exports.Webhook):
    def post(self, path: str, request: str) -> str:
        return answer(lambda: serve(path, request) if handlers else call(path, request))
