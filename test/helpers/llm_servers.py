"""LLM servers for tests: a scripted mock that injects faults, and access to a real server.

with ScriptedServer(make_reply_handler({"yes": True}), stall_response) as server, server.create_client() as client: ...
with create_real_client() as client: ...   # skips unless MINT_TEST_LLM_URL is set
"""

import contextlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from mint_ros.llm.client import LlmClient
from mint_ros.llm.settings import LlmSettings


def make_raw_handler(body, status_code=200, headers=None):
    """Return a handler that sends the bytes `body`."""

    def handle_request(request):
        request.send_headers(status_code, len(body), headers)
        request.wfile.write(body)

    return handle_request


def make_reply_handler(content, finish_reason="stop", refusal=None):
    """Return a handler that sends a valid completion. `content` is text, a JSON value, or a function of the request."""

    def handle_request(request):
        value = content(request) if callable(content) else content
        text = value if isinstance(value, str) else json.dumps(value)
        message = {"role": "assistant", "content": text, "refusal": refusal}
        make_raw_handler(json.dumps({"choices": [{"message": message, "finish_reason": finish_reason}]}).encode())(
            request
        )

    return handle_request


def make_error_handler(status_code, message="failed", **fields):
    """Return a handler that sends an HTTP error in OpenAI's format, which allows an immediate retry."""
    return make_raw_handler(
        json.dumps({"error": {"message": message, **fields}}).encode(), status_code, {"retry-after-ms": "1"}
    )


send_invalid_json = make_reply_handler("Sure! Here is my plan: }{ \x1b[2J")
send_wrong_schema = make_reply_handler({"something": "else"})
send_truncated_reply = make_reply_handler('{"reason": "I will', finish_reason="length")
send_html_page = make_raw_handler(b"<html>It works</html>", headers={"Content-Type": "text/html"})


def stall_response(request):
    """Block without replying until the server stops."""
    request.server.stopping.wait()


def send_slow_response(request):
    """Send one byte at a time until the server stops, so that no socket timeout fires."""
    request.send_headers(200, 10**6)
    while not request.server.stopping.wait(0.02):
        request.wfile.write(b" ")


def drop_connection(request):
    """Close the connection in the middle of the response body."""
    request.send_headers(200, 100)
    request.wfile.write(b'{"choices": [')


class RecordedRequest(BaseHTTPRequestHandler):
    """One request: `headers`, `body`, and from the body the `task` text and the `data` that came with it."""

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.task, content = (message["content"] for message in self.body["messages"][:2])
        self.data = json.loads(content if isinstance(content, str) else content[0]["text"])
        with contextlib.suppress(ConnectionError):
            self.server.select_handler(self)(self)

    def send_headers(self, status_code, length, headers=None):
        self.send_response(status_code)
        for name, value in {"Content-Type": "application/json", "Content-Length": length, **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


class ScriptedServer(ThreadingHTTPServer):
    """A loopback server that uses one handler per request, then repeats the last. `requests` records each request."""

    def __init__(self, *handlers):
        super().__init__(("127.0.0.1", 0), RecordedRequest)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.request_received = threading.Event()
        self.stopping = threading.Event()
        self._handlers = handlers
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def make_settings(self, timeout_s=30.0):
        return LlmSettings(llm_model="scripted", llm_url=self.url, llm_timeout_s=timeout_s)

    def create_client(self, timeout_s=30.0):
        return LlmClient(self.make_settings(timeout_s))

    def select_handler(self, request):
        with self._lock:
            self.requests.append(request)
            self.request_received.set()
            return self._handlers[min(len(self.requests), len(self._handlers)) - 1]

    def stop_listening(self):
        """Stop listening: later connections are refused."""
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def __exit__(self, *_):
        self.stop_listening()


def get_real_server_settings():
    """Return the settings for the server at MINT_TEST_LLM_URL. Skip the test if it is unset."""
    url = os.environ.get("MINT_TEST_LLM_URL")
    if not url:
        pytest.skip("needs a real LLM server: set MINT_TEST_LLM_URL (see docs/llm.md)")
    return LlmSettings(llm_model=os.environ.get("MINT_TEST_LLM_MODEL", "local"), llm_url=url, llm_timeout_s=300)


def create_real_client():
    return LlmClient(get_real_server_settings())
