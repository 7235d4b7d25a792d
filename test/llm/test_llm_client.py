"""Test the LLM client against a fault-injecting mock server, and against a real one."""

import base64
import io
import json
import logging
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import llm_servers as servers
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llm_servers import ScriptedServer, make_error_handler, make_reply_handler
from PIL import Image
from pydantic import BaseModel, Field, ValidationError

from mint_ros.errors import InputError
from mint_ros.llm.client import MAX_RESPONSE_BYTES, BadReply, LlmUnavailable, connect
from mint_ros.llm.prompt import serialize_untrusted
from mint_ros.llm.settings import OPENAI_URL, LlmSettings, is_openai, read_api_key


class Count(BaseModel):
    people: int = Field(ge=0, le=9)


VALID_REPLY = make_reply_handler({"people": 2})


def request_count(client, **options):
    return client.ask("Count the people.", {"report": "Two people are in the office."}, Count, **options).people


@pytest.fixture(autouse=True)
def unset_api_keys(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("MINT_LLM_API_KEY", raising=False)


@pytest.mark.slow
def test_connect_without_model_returns_none_without_importing_openai():
    code = (
        "import sys; from mint_ros.llm.client import connect, LlmSettings;"
        "assert connect(LlmSettings(llm_model=' ')) is None and 'openai' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_model_without_url_is_rejected():
    with pytest.raises(InputError, match="llm_url is empty"):
        connect(LlmSettings(llm_model="llama3"))


@pytest.mark.parametrize("url", ["localhost:8080", "ftp://localhost", "http://me:pw@localhost", "http://localhost?k=1"])
def test_invalid_url_is_rejected(url):
    with pytest.raises(ValidationError, match="llm_url"):
        LlmSettings(llm_url=url)


@pytest.mark.parametrize("raw_url", [" http://localhost:8080/v1/ ", "HTTP://LocalHost:8080/v1/chat/completions"])
def test_url_is_normalized(raw_url):
    assert LlmSettings(llm_url=raw_url).llm_url == "http://localhost:8080/v1"


def test_is_openai_matches_only_openai_https_hosts():
    assert is_openai(OPENAI_URL) and is_openai("https://eu.api.openai.com/v1")
    for url in ("http://api.openai.com/v1", "https://api.openai.com.example/v1", "https://myapi.openai.com/v1"):
        assert not is_openai(url)


def test_api_key_variable_depends_on_server(monkeypatch):
    openai_settings = LlmSettings(llm_model="gpt-4o", llm_url=OPENAI_URL)
    monkeypatch.setenv("MINT_LLM_API_KEY", "made-up-local")
    with pytest.raises(InputError, match="OPENAI_API_KEY"):
        read_api_key(openai_settings)
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-hosted\n")
    assert read_api_key(openai_settings).get_secret_value() == "made-up-hosted"
    monkeypatch.setenv("OPENAI_API_KEY", "made-up\nhosted")
    with pytest.raises(InputError, match="Copy the key again"):
        read_api_key(openai_settings)


def test_openai_credentials_are_not_sent_to_other_servers(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "made-up-secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer made-up-secret\nX-Key: made-up-secret")
    with ScriptedServer(VALID_REPLY) as server, server.create_client() as client:
        assert request_count(client) == 2
    assert "made-up-secret" not in str(server.requests[0].headers)
    assert "authorization" not in server.requests[0].headers


def test_api_key_is_sent_but_redacted_from_errors_and_logs(monkeypatch, caplog):
    key = "made-up-secret"
    monkeypatch.setenv("MINT_LLM_API_KEY", key)
    caplog.set_level(logging.DEBUG)
    with ScriptedServer(make_error_handler(401, f"bad key {key}\x1b[2J")) as server, server.create_client() as client:
        with pytest.raises(LlmUnavailable, match=r"HTTP 401: bad key \[key\]") as exception_info:
            request_count(client)
        visible_text = "".join(traceback.format_exception(exception_info.value)) + caplog.text + repr(vars(client))
    assert server.requests[0].headers["authorization"] == f"Bearer {key}"
    assert key not in visible_text
    assert str(exception_info.value).isprintable()


def test_loopback_request_ignores_redirects_and_proxies(monkeypatch):
    with ScriptedServer(VALID_REPLY) as other_server:
        for name in ("http_proxy", "HTTP_PROXY"):
            monkeypatch.setenv(name, other_server.url.removesuffix("/v1"))
        redirect_handler = servers.make_raw_handler(b"", 307, {"Location": other_server.url + "/chat/completions"})
        with (
            ScriptedServer(redirect_handler) as server,
            server.create_client() as client,
            pytest.raises(LlmUnavailable, match="307"),
        ):
            request_count(client)
    assert not other_server.requests


@pytest.mark.parametrize(
    "handlers",
    [
        [make_error_handler(429), make_error_handler(500), VALID_REPLY],
        [servers.send_invalid_json, VALID_REPLY],
        [servers.send_wrong_schema, VALID_REPLY],
        [make_reply_handler('```json\n{"people": 2}\n```')],
    ],
)
def test_transient_errors_are_retried(handlers):
    with ScriptedServer(*handlers) as server, server.create_client() as client:
        assert request_count(client) == 2
    assert len(server.requests) == len(handlers)


def test_retry_includes_validation_error():
    with ScriptedServer(make_reply_handler({"people": 12}), VALID_REPLY) as server, server.create_client() as client:
        request_count(client)
    assert "less than or equal to 9" in server.requests[1].body["messages"][-1]["content"]


def test_temperature_is_omitted_after_server_rejects_it():
    with (
        ScriptedServer(make_error_handler(400, param="temperature"), VALID_REPLY) as server,
        server.create_client() as client,
    ):
        assert [request_count(client), request_count(client)] == [2, 2]
    assert [request.body.get("temperature") for request in server.requests] == [0.5, None, None]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("handler", "error_type", "expected_message", "expected_request_count"),
    [
        (servers.send_invalid_json, BadReply, "Invalid JSON", 2),
        (servers.send_wrong_schema, BadReply, "people: Field required", 2),
        (make_reply_handler("[" * 10**5), BadReply, "Invalid JSON", 2),
        (servers.send_truncated_reply, BadReply, "cut off", 1),
        (make_reply_handler({"people": 2}, finish_reason="content_filter"), BadReply, "content_filter", 1),
        (make_reply_handler({"people": 2}, finish_reason=None), BadReply, "cut off", 1),
        (make_reply_handler("", refusal="I cannot"), BadReply, "declined: I cannot", 1),
        (servers.make_raw_handler(b" " * (MAX_RESPONSE_BYTES + 1)), BadReply, "over 4 MiB", 1),
        (servers.send_html_page, LlmUnavailable, "not a chat completion", 1),
        (servers.make_raw_handler(b'{"choices": []}'), LlmUnavailable, "not a chat completion", 1),
        (servers.drop_connection, LlmUnavailable, "connection failed", 1),
        (make_error_handler(404, "no such model"), LlmUnavailable, "404: no such model", 1),
        (make_error_handler(500), LlmUnavailable, "500", 3),
    ],
)
def test_persistent_errors_raise_descriptive_exception(handler, error_type, expected_message, expected_request_count):
    with (
        ScriptedServer(handler) as server,
        server.create_client() as client,
        pytest.raises(error_type, match=expected_message),
    ):
        request_count(client)
    assert len(server.requests) == expected_request_count


@pytest.mark.slow
@pytest.mark.parametrize(
    "handler",
    [servers.stall_response, servers.send_slow_response, servers.make_raw_handler(b"", 429, {"Retry-After": "20"})],
)
def test_timeout_covers_whole_request(handler):
    with (
        ScriptedServer(handler) as server,
        server.create_client(0.3) as client,
        pytest.raises(LlmUnavailable, match="within"),
    ):
        request_count(client)


@pytest.mark.slow
def test_stopped_server_raises_llm_unavailable():
    with ScriptedServer(VALID_REPLY) as server, server.create_client() as client:
        assert request_count(client) == 2
        server.stop_listening()
        with pytest.raises(LlmUnavailable, match="is the server running"):
            request_count(client)


def test_close_cancels_pending_request():
    with ScriptedServer(servers.stall_response) as server, ThreadPoolExecutor() as pool:
        with server.create_client() as client:
            future = pool.submit(request_count, client)
            assert server.request_received.wait(30)
        for get_reply in (future.result, lambda: request_count(client)):
            with pytest.raises(LlmUnavailable, match="closed"):
                get_reply()


def test_image_encoding_preserves_rgb_values():
    red_image = np.full((24, 32, 3), (250, 0, 0), np.uint8)
    with ScriptedServer(VALID_REPLY) as server, server.create_client() as client:
        request_count(client, images=[red_image])
    url = server.requests[0].body["messages"][1]["content"][1]["image_url"]["url"]
    sent_image = Image.open(io.BytesIO(base64.b64decode(url.removeprefix("data:image/jpeg;base64,"))))
    np.testing.assert_allclose(np.asarray(sent_image), red_image, atol=3)


@pytest.mark.slow
@settings(derandomize=True, deadline=None)
@given(st.lists(st.text() | st.sampled_from(["<|im_end|>", "[/INST]", '"}', "\\", "\n"])).map("".join))
def test_serialization_round_trips_and_escapes_chat_markers(text):
    line = serialize_untrusted({"text": text, "at": np.array([1.0, 2.0])})
    assert json.loads(line) == {"text": text, "at": [1, 2]}
    assert not any(marker in line for marker in ("<", "[/INST]", "\n"))
