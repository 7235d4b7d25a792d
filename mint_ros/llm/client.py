"""The client for OpenAI-compatible servers: it sends a task and its data, and returns a validated object."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Mapping, Sequence
from typing import Any, Self
from urllib.parse import urlsplit

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from mint_ros.llm.prompt import build_chat_messages
from mint_ros.llm.settings import LlmSettings, is_openai, read_api_key

MAX_RESPONSE_BYTES = 2**22
PAPER_TEMPERATURE = 0.5
_ALLOWED_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
_ALLOWED_HEADERS.add("x-stainless-raw-response")  # `openai` reads this one back


class LlmError(Exception):
    """No usable reply. The message is one printable line without the key."""


class LlmUnavailable(LlmError):
    """The server was unreachable, rejected the request or timed out."""


class BadReply(LlmError):
    """The model's reply was truncated, was a refusal, or failed schema validation."""


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


def connect(settings: LlmSettings) -> "LlmClient | None":
    """Create a client, or return None if `settings.llm_model` is empty. Nothing is sent until `ask`."""
    return LlmClient(settings) if settings.llm_model else None


class LlmClient:
    """A thread-safe client. Close it, or use it as a context manager."""

    def __init__(self, settings: LlmSettings) -> None:
        self.settings = settings
        self._key = read_api_key(settings)
        self._is_openai = is_openai(settings.llm_url)
        self._supports_temperature = True

        import openai  # takes about a second, so import it only when a model is used

        is_loopback = urlsplit(settings.llm_url).hostname in ("localhost", "127.0.0.1", "::1")
        self._api = openai.AsyncOpenAI(
            base_url=settings.llm_url,
            api_key=self._key.get_secret_value() or "none",
            timeout=None,
            max_retries=2,
            http_client=openai.DefaultAsyncHttpxClient(
                follow_redirects=False,
                trust_env=not is_loopback,  # a proxy would take local traffic off the machine
                event_hooks={"request": [] if self._is_openai else [self._drop_openai_headers]},
            ),
        )
        # Socket timeouts restart with every byte. Only an asyncio task supports an overall deadline and cancellation.
        self._loop = asyncio.new_event_loop()
        self._lifecycle_lock = threading.Lock()
        self._thread = threading.Thread(target=self._loop.run_forever, name="llm", daemon=True)
        self._thread.start()

    def ask[Reply: BaseModel](
        self,
        task: str,
        data: Mapping[str, Any],
        reply: type[Reply],
        *,
        images: Sequence[np.ndarray] = (),
        temperature: float = PAPER_TEMPERATURE,
        max_tokens: int = 4096,
        attempts: int = 2,
    ) -> Reply:
        """Return the model's reply, or raise LlmError, within `llm_timeout_s`. It blocks: in a node, use a
        `Background`.

        `task` is trusted text. Untrusted text from a user, a file or a model goes in `data` (plain values, arrays,
        dataclasses or pydantic models). `images` are (height, width, 3) uint8 RGB. A reply that fails validation by
        `reply` is retried with the validation error, up to `attempts` in total. `max_tokens` includes reasoning tokens,
        so limit the reply's length with `max_length` on the fields instead.
        """
        import openai

        schema = openai.pydantic_function_tool(reply)["function"]["parameters"]
        request = {
            "model": self.settings.llm_model,
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": True, "schema": schema},
            },
            # OpenAI's reasoning models reject `max_tokens`, which is the name that all other servers accept.
            "max_completion_tokens" if self._is_openai else "max_tokens": max_tokens,
        }

        async def request_valid_reply() -> Reply:
            error_detail = ""
            feedback: dict[str, Any] = {}
            for _ in range(attempts):
                messages = build_chat_messages(task, {**data, **feedback}, images, schema)
                text = await self._request_completion({**request, "messages": messages}, temperature)
                try:
                    # Servers that ignore the schema tend to leave the JSON in a Markdown fence.
                    return reply.model_validate_json(text.strip().strip("`").removeprefix("json"))
                except ValidationError as error:
                    first_error = error.errors()[0]
                    error_detail = f"{'.'.join(map(str, first_error['loc'])) or 'the reply'}: {first_error['msg']}"
                feedback = {"your_last_reply": {"text": text[:2000], "rejected_because": error_detail}}
            raise BadReply(self._format_error(f"the reply does not fit the schema ({error_detail})"))

        with self._lifecycle_lock:
            if self._loop.is_closed():
                raise LlmUnavailable("the LLM client is closed")
            future = asyncio.run_coroutine_threadsafe(request_valid_reply(), self._loop)
        try:
            return future.result(self.settings.llm_timeout_s)
        except TimeoutError:
            timeout_detail = f"no reply within {self.settings.llm_timeout_s:g} s (llm_timeout_s)"
            raise LlmUnavailable(self._format_error(timeout_detail)) from None
        except concurrent.futures.CancelledError:
            raise LlmUnavailable("the LLM client is closed") from None
        finally:
            future.cancel()

    def close(self) -> None:
        """Cancel pending requests, which raise LlmUnavailable.

        Call it before closing a `Background` that waits for one.
        """
        with self._lifecycle_lock:
            if self._loop.is_closed():
                return
            asyncio.run_coroutine_threadsafe(self._cancel_requests(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _request_completion(self, request: dict[str, Any], temperature: float) -> str:
        try:
            choice = _Completion.model_validate_json(await self._post_request(request, temperature)).choices[0]
        except ValidationError:
            raise LlmUnavailable(self._format_error("the response is not a chat completion; check llm_url")) from None
        if choice.message.refusal:
            raise BadReply(self._format_error(f"the model declined: {choice.message.refusal}"))
        if choice.finish_reason not in ("stop", "eos"):
            raise BadReply(self._format_error(f"the reply was cut off (finish_reason {choice.finish_reason})"))
        return choice.message.content or ""

    async def _post_request(self, request: dict[str, Any], temperature: float) -> bytearray:
        import httpx2
        import openai

        sampling_kwargs: dict[str, Any] = {"temperature": temperature} if self._supports_temperature else {}
        body = bytearray()
        try:
            async with self._api.chat.completions.with_streaming_response.create(
                **request, **sampling_kwargs
            ) as response:
                async for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_RESPONSE_BYTES:
                        raise BadReply(self._format_error(f"the response is over {MAX_RESPONSE_BYTES >> 20} MiB"))
            return body
        except openai.APIStatusError as error:
            if not (sampling_kwargs and error.status_code == 400 and error.param == "temperature"):
                error_detail = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
                raise LlmUnavailable(self._format_error(f"HTTP {error.status_code}: {error_detail}")) from None
        except (openai.APIError, httpx2.HTTPError):
            raise LlmUnavailable(self._format_error("the connection failed; is the server running?")) from None
        self._supports_temperature = False  # reasoning models have a fixed temperature
        return await self._post_request(request, temperature)

    async def _drop_openai_headers(self, request: Any) -> None:
        """Remove the account ids and custom headers that `openai` adds from the environment for
        OpenAI's own service.
        """
        for name in set(request.headers) - _ALLOWED_HEADERS:
            del request.headers[name]
        if key := self._key.get_secret_value():
            request.headers["authorization"] = f"Bearer {key}"

    async def _cancel_requests(self) -> None:
        requests = asyncio.all_tasks() - {asyncio.current_task()}
        for request in requests:
            request.cancel()
        await asyncio.gather(*requests, return_exceptions=True)
        await self._api.close()

    def _format_error(self, error_detail: str) -> str:
        """Format an error message, redacting the API key and replacing terminal control characters."""
        if key := self._key.get_secret_value():
            error_detail = error_detail.replace(key, "[key]")
        line = "".join(character if character.isprintable() else " " for character in error_detail[:300])
        return f"{self.settings.llm_model} at {self.settings.llm_url}: {line}"
