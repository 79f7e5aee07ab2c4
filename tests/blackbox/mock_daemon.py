"""A server on loopback that answers each route of openapi.json with the least that it allows."""

import http.server
import json
import re
import threading
from urllib.parse import parse_qsl, urlsplit

from api import SPEC

OPERATIONS = {
    operation["operationId"]: (method.upper(), re.sub(r"{\w+}", "[^/]+", path), operation)
    for path, methods in SPEC["paths"].items()
    for method, operation in methods.items()
}
SIMPLEST = {"string": "1", "integer": 1, "number": 1.0, "boolean": False}


def example_of(schema):
    if "$ref" in schema:
        return example_of(SPEC["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
    if any("null" in one.get("type", "") for one in schema.get("oneOf", [schema])):
        return None
    if schema["type"] == "object":
        return {name: example_of(schema["properties"][name]) for name in schema.get("required", [])}
    if schema["type"] == "array":
        return [example_of(schema["items"])]
    if schema.get("format") == "date-time":
        return "2030-01-01T00:00:00.000Z"
    return schema.get("enum", [SIMPLEST[schema["type"]]])[0]


def record(schema, /, **fields):
    return example_of({"$ref": f"/{schema}"}) | fields


def page(*items):
    return {"items": items, "next": None}


def simplest_answer(operation):
    for response in operation["responses"].values():
        if content := response.get("content", {}).get("application/json"):
            return example_of(content["schema"])
    return b""


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        [(name, operation)] = [
            (name, operation)
            for name, (method, path, operation) in OPERATIONS.items()
            if method == self.command and re.fullmatch(path, url.path)
        ]
        self.server.reached.add(name)
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        own = self.server.answers.get(name)
        answer = own(dict(parse_qsl(url.query))) if own else simplest_answer(operation)
        body = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_POST = do_DELETE = answer  # noqa: N815

    def log_message(self, *_):
        pass


class MockDaemon(http.server.ThreadingHTTPServer):
    """`answers` has, by an operation's ID, a function from the query to another answer."""

    def __init__(self, **answers):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answers = answers
        self.reached = set()
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.env = {"UNCLONE_URL": self.url, "NO_PROXY": "*", "no_proxy": "*"}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()
