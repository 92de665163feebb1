"""Running the rating app."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

import uvicorn
from starlette.applications import Starlette

from secondguess.addresses import listen, url_of


class RatingServer:
    """It listens at `url` from the start, and ends with `stop()`, with a `with` block, or with this process."""

    def __init__(self, app: Starlette, host: str, ports: Sequence[int]) -> None:
        listener = listen(host, ports)
        self.url = url_of(host, listener.getsockname()[1])
        self.link: str | None = None
        """Of a preview."""
        # An access log would hold every rater's link.
        options: dict[str, Any] = {
            "log_config": None,
            "access_log": False,
            "server_header": False,
            "timeout_graceful_shutdown": 5,
        }
        self._server = uvicorn.Server(uvicorn.Config(app, ws="none", **options))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Serve until Ctrl-C."""
        with suppress(KeyboardInterrupt):
            while self._thread.is_alive():
                time.sleep(0.2)

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
