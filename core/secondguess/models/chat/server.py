"""Asking an OpenAI-compatible server, in the way that it turns out to allow."""

import os
import threading
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from secondguess.errors import OptionError, UserError
from secondguess.models.chat.reading import Token
from secondguess.options import Settings
from secondguess.phrasing import shorten
from secondguess.plugins import extra

RETRIES, TIMEOUT_SECONDS = 5, 120
"""The client retries what its docs call temporary, with backoff, and waits as long as a server asks it to."""
MOST_RIVALS, FEWER_RIVALS = 20, 5


class Reply(NamedTuple):
    text: str
    tokens: list[Token]
    """Empty without logprobs."""


class RefusedError(UserError):
    """The server will not answer this request, as for a text that is too long for it."""


def checked_endpoint(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        _ = parts.port
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise OptionError("endpoint", "must be an address such as http://localhost:8080/v1.")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise OptionError(
            "endpoint",
            "is stored with the run, so it may hold no password and no query.",
            "Put the key in the variable that {key_variable} names.",
        )
    return parts.geturl().rstrip("/").removesuffix("/chat/completions")


class Server:
    """Threads may share it. An option that the server refuses is dropped or changed, once for all requests."""

    def __init__(self, model: str, settings: Settings) -> None:
        self._openai = extra("openai", "chat", "A chat model")
        self._model, self._url, self._variable = model, str(settings.endpoint), settings.key_variable
        self._key, self._lock = os.environ.get(self._variable, "").strip(), threading.Lock()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UserError(f"The key in {self._variable} has a character that no key has. Copy it again.")
        self._client = self._openai.OpenAI(
            base_url=self._url, api_key=self._key or "none", max_retries=RETRIES, timeout=TIMEOUT_SECONDS
        )
        self._options: dict[str, Any] = {"max_tokens": settings.answer_tokens, "temperature": 0, "seed": 0}
        if settings.samples is None:
            self._options |= {"logprobs": True, "top_logprobs": MOST_RIVALS}

    def ask(self, message: str, sample: int | None = None) -> Reply:
        """For the likeliest answer, or for the `sample` of this number."""
        openai, messages = self._openai, [{"role": "user", "content": message}]
        while True:
            tried = self._options
            options = dict(tried)
            if sample is not None:
                options = {name: value for name, value in options.items() if "logprobs" not in name}
                options |= {
                    name: value for name, value in (("temperature", 1), ("seed", sample + 1)) if name in options
                }
            try:
                return self._read(self._client.chat.completions.create(model=self._model, messages=messages, **options))
            except UserError:
                raise
            except openai.APIStatusError as error:
                if error.status_code not in (400, 403, 422) or not self._adapt(tried, str(error)):
                    raise self._explained(error) from None
            except openai.APIConnectionError as error:
                problem = "did not answer in time" if isinstance(error, openai.APITimeoutError) else "cannot be reached"
                raise UserError(
                    f"The server at {self._url} {problem}.", "Check that it runs, and check {endpoint}."
                ) from None
            except (openai.APIError, AttributeError, TypeError, IndexError, ValueError):
                raise UserError(
                    f"What {self._url} sent is no chat completion.", "Check {endpoint}, which usually ends in /v1."
                ) from None

    def _read(self, completion: Any) -> Reply:
        choice = completion.choices[0]
        text = choice.message.content or getattr(choice.message, "refusal", None) or ""
        is_thinking = "<think>" in text and "</think>" not in text
        if choice.finish_reason == "length" and (is_thinking or not text):
            raise UserError(
                f"{self._model} ran out of tokens before it answered, as a model that reasons first does.",
                "Raise {answer_tokens}, perhaps to 4000.",
            )
        listed = getattr(choice.logprobs, "content", None) or []
        tokens = [
            Token(one.token, one.logprob, [(rival.token, rival.logprob) for rival in one.top_logprobs or ()])
            for one in listed
        ]
        return Reply(self._without_key(text), tokens)

    def _adapt(self, tried: dict[str, Any], complaint: str) -> bool:
        """Whether there is another way to ask."""
        with self._lock:
            if self._options is not tried:
                return True
            options, complaint = dict(tried), complaint.lower().replace("log prob", "logprob")
            if "max_completion_tokens" in complaint and "max_tokens" in options and "supported" in complaint:
                options["max_completion_tokens"] = options.pop("max_tokens")
            elif "top_logprobs" in complaint and options.get("top_logprobs") == MOST_RIVALS:
                options["top_logprobs"] = FEWER_RIVALS
            elif "logprob" in complaint and "logprobs" in options:
                del options["logprobs"], options["top_logprobs"]
            elif name := next((one for one in ("temperature", "seed") if one in options and one in complaint), None):
                del options[name]
            else:
                return False
            self._options = options
            return True

    def _explained(self, error: Any) -> UserError:
        status, body = error.status_code, error.body
        said = body.get("message") or body.get("detail") or body if isinstance(body, dict) else body
        opening = (
            f"The server at {self._url} answered {status}: {shorten(self._without_key(str(said)), 300).rstrip('.')}."
        )
        if status in (400, 413, 422):
            return RefusedError(opening)
        if status in (401, 403):
            step = "Check the key in" if self._key else "Put its key in the environment variable"
            return UserError(f"{opening} {step} {self._variable}.")
        if status == 404:
            return UserError(opening, "Check the model's name, and {endpoint}, which usually ends in /v1.")
        advice = "Repeat the command later, or with a lower {concurrency}." if status == 429 else ""
        return UserError(f"{opening} The answers so far are kept.", advice)

    def _without_key(self, text: str) -> str:
        """A placeholder such as "none" is no secret, and may be a class."""
        return text.replace(self._key, "[key]") if len(self._key) >= 12 else text
