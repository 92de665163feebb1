"""Running the rating app."""

import threading
import time
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

import uvicorn
from starlette.applications import Starlette

from secondguess.addresses import LOOPBACK, has_display, is_loopback, listen, url_of
from secondguess.errors import UserError
from secondguess.progress import console
from secondguess.store.database import Database
from secondguess.studies.options import PREVIEW_PORTS
from secondguess.studies.raters import preview_link
from secondguess.studies.rating.app import make_app
from secondguess.studies.study import Study, study_names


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


def serve_raters(database: Database, study: Study | None, host: str, port: int) -> RatingServer:
    """For one study, or for all."""
    if not study_names(database):
        raise UserError(f"The workspace {database.path.parent} has no study. Make one with: secondguess study create")
    server = RatingServer(make_app(database, study.name if study else None), host, [port])
    console.print(f"The raters' links are served at {server.url}", style="bold")
    if not is_loopback(host):
        console.print("Warning: this is plain HTTP. Put a proxy with TLS in front of it.", style="yellow")
    return server


def serve_preview(study: Study, port: int | None, *, browser: bool) -> RatingServer:
    app = make_app(study.database, study.name, previews=True)
    server = RatingServer(app, LOOPBACK, PREVIEW_PORTS if port is None else [port])
    try:
        server.link = preview_link(study.database, study.name, server.url)
    except UserError:
        server.stop()
        raise
    console.print(f"The preview is at {server.link}", style="bold")
    if browser and has_display():
        webbrowser.open(server.link)
    return server
