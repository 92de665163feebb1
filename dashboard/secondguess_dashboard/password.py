"""A password or a token in front of all that the dashboard serves: pages, their socket, downloads and uploads."""

import hmac
import math
import secrets
import time
from urllib.parse import parse_qs, quote

from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

FREE_TRIES = 3
MAX_WAIT_SECONDS = 60
ALL_ADDRESSES = 20, 4
"""The same two for all addresses together, since a client on this machine can claim any."""
FORGOTTEN_SECONDS = 900
MAX_ADDRESSES = 10_000
MAX_FORM_BYTES = 4096
SESSION_SECONDS = 12 * 3600

FORM = """<!doctype html><html lang="en"><meta charset="utf-8"><title>secondguess</title>
<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">
<style>
:root {{ color-scheme: light dark; font: 16px system-ui, sans-serif; }}
form {{ display: grid; gap: 0.7rem; width: 19rem; margin: 22vh auto; }}
h1, p {{ margin: 0; }} h1 {{ font-size: 1.6rem; }} p {{ color: #D9711C; }}
input, button {{ font: inherit; padding: 0.55rem 0.7rem; border: 1px solid #8A919C; border-radius: 0.5rem; }}
button {{ background: #1F6AA5; border-color: #1F6AA5; color: white; cursor: pointer; }}
</style>
<form method="post"><h1>secondguess</h1><label for="password">{question}</label>
<input id="password" name="password" type="password" autocomplete="current-password" required autofocus>
<button>Open</button><p role="alert">{problem}</p></form></html>"""
ASK_PASSWORD = "This dashboard needs its password"
ASK_TOKEN = "Open the link that secondguess printed when it started, or paste the token from that link"
HEADERS = {"Cache-Control": "no-store", "X-Frame-Options": "DENY"}


class PasswordGate:
    """A session is a cookie signed with a key that lives only in this process, so a restart ends them all.

    A password that `is_token` is too long to guess, and may be given in the address.
    """

    def __init__(self, app: ASGIApp, password: str, *, is_token: bool = False) -> None:
        self._is_token = is_token
        self._app, self._password, self._key = app, password.encode(), secrets.token_bytes(32)
        # Browsers share cookies among the ports of one host.
        self._cookie = f"secondguess_{secrets.token_hex(4)}"
        self._failures: dict[str | None, tuple[int, float]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and self._has_token(request := Request(scope, receive)):
            # A browser is led on, so that the token leaves its address bar. A script may keep no cookies.
            is_browser = request.headers.get("sec-fetch-mode") == "navigate"
            await (self._let_in(request) if is_browser else self._app)(scope, receive, send)
        elif scope["type"] == "lifespan" or self._is_valid(HTTPConnection(scope).cookies.get(self._cookie, "")):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await (await self._answer(Request(scope, receive)))(scope, receive, send)

    def _has_token(self, request: Request) -> bool:
        return self._is_token and self._is_right(request.query_params.get("token", ""))

    def _is_right(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), self._password)

    async def _answer(self, request: Request) -> Response:
        if request.method != "POST":
            return self._form(401)
        body = b""
        async for part in request.stream():
            if len(body := body + part) > MAX_FORM_BYTES:
                return self._form(413)
        # Nothing is awaited from here on, so guesses that are sent at once are still counted one by one.
        address, now = self._address(request), time.monotonic()
        waits = self._wait(address, now, FREE_TRIES, MAX_WAIT_SECONDS), self._wait(None, now, *ALL_ADDRESSES)
        if (wait := max(waits)) > 0:
            response = self._form(429, f"Too many wrong passwords. Try again in {wait} s.")
            response.headers["Retry-After"] = str(wait)
            return response
        given = parse_qs(body.decode(errors="replace")).get("password", [""])[0]
        if not self._is_right(given):
            self._failures |= {key: (self._count(key, now) + 1, now) for key in (address, None)}
            return self._form(401, f"That is not the {'token' if self._is_token else 'password'}.")
        self._failures.pop(address, None)
        return self._let_in(request)

    def _count(self, address: str | None, now: float) -> int:
        failures, last = self._failures.get(address, (0, now))
        return failures if now - last < FORGOTTEN_SECONDS else 0

    def _wait(self, address: str | None, now: float, free: int, longest: int) -> int:
        if (beyond := self._count(address, now) - free) < 0:
            return 0
        return math.ceil(self._failures[address][1] + min(2 ** min(beyond, 10), longest) - now)

    def _address(self, request: Request) -> str:
        """Past so many addresses, all further ones share a count."""
        address = request.client.host if request.client else ""
        if len(self._failures) >= MAX_ADDRESSES:
            now = time.monotonic()
            self._failures = {key: one for key, one in self._failures.items() if now - one[1] < FORGOTTEN_SECONDS}
        return address if address in self._failures or len(self._failures) < MAX_ADDRESSES else ""

    def _let_in(self, request: Request) -> Response:
        # Relative, so that it stays on this site, also under a proxy's path.
        page, query = quote(request.scope["path"].rpartition("/")[2]), request.url.remove_query_params("token").query
        response = RedirectResponse(f"./{page}?{query}".rstrip("?"), 303, HEADERS)
        expiry = str(int(time.time()) + SESSION_SECONDS)
        is_secure = "https" in (request.scope["scheme"], request.headers.get("x-forwarded-proto"))
        session = f"{expiry}.{self._signature(expiry)}"
        response.set_cookie(self._cookie, session, SESSION_SECONDS, secure=is_secure, httponly=True, samesite="lax")
        return response

    def _is_valid(self, session: str) -> bool:
        expiry, _, signature = session.partition(".")
        return hmac.compare_digest(signature.encode(), self._signature(expiry).encode()) and int(expiry) > time.time()

    def _signature(self, expiry: str) -> str:
        return hmac.new(self._key, expiry.encode(), "sha256").hexdigest()

    def _form(self, status: int, problem: str = "") -> Response:
        question = ASK_TOKEN if self._is_token else ASK_PASSWORD
        return HTMLResponse(FORM.format(question=question, problem=problem), status, HEADERS)
