"""The web server and model of the `runtime-py` guest. With `mcp`, a tool server whose one tool fetches a URL."""

import gzip
import json
import sys
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TIMEOUT_SECONDS = 60
barrier = threading.Barrier(4, timeout=TIMEOUT_SECONDS)
stream_release = threading.Semaphore(0)


class Handler(BaseHTTPRequestHandler):
    def send_body(self, body, status=200, headers=()):
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def handle_request(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        path, _, query = self.path.partition("?")
        match path:
            case "/echo":
                echo = {"method": self.command, "path": self.path, "body": body, "sent": self.headers.get("x-sent")}
                self.send_body(json.dumps(echo).encode())
            case "/redirect":
                self.send_body(b"", 307, [("location", query)])
            case "/gzip":
                headers = [("content-encoding", "gzip"), ("set-cookie", "first=1"), ("set-cookie", "second=2")]
                self.send_body(gzip.compress(b"compressed"), headers=headers)
            case "/stream":
                self.send_body(b"first\n")
                if stream_release.acquire(timeout=TIMEOUT_SECONDS):
                    self.wfile.write(b"second\n")
            case "/release":
                stream_release.release()
                self.send_body(b"")
            case "/hang":
                self.rfile.read()
            case "/truncated":
                self.send_body(b"short", headers=[("content-length", "100")])
            case "/barrier":
                barrier.wait()
                self.send_body(b"passed")
            case "/v1/chat/completions":
                barrier.wait()
                choice = {"message": {"content": "passed"}, "finish_reason": "stop"}
                self.send_body(json.dumps({"choices": [choice]}).encode())
            case _:
                self.send_body(b"", 404)

    do_GET = do_HEAD = do_POST = do_PUT = handle_request

    def log_message(self, *arguments):
        pass


def serve_tool():
    for request in map(json.loads, sys.stdin):
        answer = {"error": {"code": -32601, "message": "no such method"}}
        if request.get("method") == "initialize":
            server = {"name": "barrier", "version": "1"}
            answer = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}}
        elif request.get("method") == "tools/call":
            text = urllib.request.urlopen(request["params"]["arguments"]["url"]).read().decode()
            answer = {"result": {"content": [{"type": "text", "text": text}]}}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)


def serve_http():
    ThreadingHTTPServer.request_queue_size = 256
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


serve_tool() if sys.argv[1:] == ["mcp"] else serve_http()
