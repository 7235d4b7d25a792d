"""The language model's name, server URL and API key. Fast to import: it does not load `openai`."""

import os
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, HttpUrl, SecretStr, field_validator

from mint_ros.errors import InputError

OPENAI_URL = "https://api.openai.com/v1"
KEY_VARIABLE = "MINT_LLM_API_KEY"
OPENAI_KEY_VARIABLE = "OPENAI_API_KEY"


class LlmSettings(BaseModel):
    """Flat fields for other settings to inherit. The API key is not a field, because settings are logged and stored."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    llm_model: str = Field(default="", description="the language model's name on its server; empty for none")
    llm_url: str = Field(default="", description=f"its server, such as http://127.0.0.1:8080/v1 or {OPENAI_URL}")
    llm_timeout_s: float = Field(default=30.0, gt=0, description="the timeout of one request including retries, in s")

    @field_validator("llm_model")
    @classmethod
    def _strip_model_name(cls, name: str) -> str:
        return name.strip()

    @field_validator("llm_url")
    @classmethod
    def _normalize_url(cls, text: str) -> str:
        if not text.strip():
            return ""
        url = HttpUrl(text.strip())
        if url.username or url.password or url.query or url.fragment:
            raise ValueError(f"give the address alone, and put any key in the environment variable {KEY_VARIABLE}")
        return str(url).rstrip("/").removesuffix("/chat/completions")


def is_openai(url: str) -> bool:
    """Return whether `url` is OpenAI's own service, or one of its regions, over TLS."""
    parts = urlsplit(url)
    return parts.scheme == "https" and f".{parts.hostname}".endswith(".api.openai.com")


def read_api_key(settings: LlmSettings) -> SecretStr:
    """Read the server's API key from the environment; empty if unset. Raise InputError if the URL or key is unusable.

    There is no default server, so that an unset `llm_url` cannot send a building's images to a third party.
    """
    if not settings.llm_url:
        raise InputError(
            f"llm_model is {settings.llm_model!r} but llm_url is empty. "
            f"Name the model's server, such as http://127.0.0.1:8080/v1 or {OPENAI_URL}"
        )
    is_hosted = is_openai(settings.llm_url)
    variable = OPENAI_KEY_VARIABLE if is_hosted else KEY_VARIABLE
    key = os.environ.get(variable, "").strip()
    if is_hosted and not key:
        raise InputError(f"{settings.llm_url} needs a key. Set the environment variable {variable}")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a line break or a character that no key has. Copy the key again")
    return SecretStr(key)
