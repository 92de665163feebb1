"""Putting `browser.js` into Streamlit's page. As an element, it would run only after the first change of address."""

from pathlib import Path

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SCRIPT = b"<head><script>" + (Path(__file__).with_name("assets") / "browser.js").read_bytes() + b"</script>"
CHANGING_THE_BODY = (b"accept-encoding", b"if-none-match", b"if-modified-since", b"range")


class PageScript:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A page's path has no dot. A download's has one, and may be a report, which must stay as it is.
        is_page = scope["type"] == "http" and scope["method"] == "GET" and "." not in scope["path"]
        if not (is_page and "text/html" in Headers(scope=scope).get("accept", "")):
            await self._app(scope, receive, send)
            return
        messages: list[Message] = []

        async def gather(message: Message) -> None:
            messages.append(message)

        plain = [header for header in scope["headers"] if header[0] not in CHANGING_THE_BODY]
        await self._app({**scope, "headers": plain, "extensions": {}}, receive, gather)
        body = b"".join(message.get("body", b"") for message in messages[1:]).replace(b"<head>", SCRIPT, 1)
        MutableHeaders(scope=messages[0])["content-length"] = str(len(body))
        await send(messages[0])
        await send({"type": "http.response.body", "body": body})
