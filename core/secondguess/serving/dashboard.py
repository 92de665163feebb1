"""Starting the dashboard in a process of its own."""

import getpass
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
import webbrowser
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self
from urllib.parse import urlencode

from secondguess import limits
from secondguess.addresses import LOOPBACK, has_display, is_loopback, listen, reachable, url_of
from secondguess.errors import UserError
from secondguess.progress import console
from secondguess.reporting.templating import FRAGMENTS
from secondguess.serving import access
from secondguess.store.workspace import ENVIRONMENT_VARIABLE

USUAL_PORTS = range(8501, 8601)
START_SECONDS = 120


class Dashboard:
    """A dashboard at `url`. It ends with `stop()`, with a `with` block, or with this process.

    Unless it has a `password`, `url` holds a random token, without which nothing is served.
    """

    def __init__(
        self,
        workspace: Path,
        *,
        host: str = LOOPBACK,
        port: int | None = None,
        password: str | None = None,
        read_only: bool = False,
    ) -> None:
        self.password, self._is_made_up = access.settle_password(host, password)
        self._token = None if self.password else secrets.token_urlsafe(24)
        self._read_only = read_only
        self._workspace = workspace
        self._host = host
        self._requested_port = port
        self._port = _free_port(host, port)  # A busy port is reported now, not after the analysis.
        self._process: subprocess.Popen[bytes] | None = None
        self._temporary = ExitStack()

    @property
    def url(self) -> str:
        return self.link()

    def link(self, page: str = "", **view: object) -> str:
        """The address of a page, as in `link("failures", run="demo")`."""
        page = "" if page == "overview" else page
        given = {name: value for name, value in (view | {"token": self._token}).items() if value is not None}
        query = urlencode(given, doseq=True)
        return self._origin + (f"/{page}?{query}".rstrip("?") if page or query else "")

    @property
    def _origin(self) -> str:
        return url_of(self._host, self._port)

    def start(self, run: str | None = None, *, browser: bool = True) -> None:
        self._port = _free_port(self._host, self._requested_port)
        command = [sys.executable, "-P", "-m", "secondguess_dashboard", str(os.getpid())]
        command += [f"--server.address={self._host}", f"--server.port={self._port}"]
        command += [f"--server.maxUploadSize={1 if self._read_only else limits.MAX_UPLOAD_MEGABYTES}"]
        told = {ENVIRONMENT_VARIABLE: str(self._workspace), access.PASSWORD_VARIABLE: self.password or ""}
        told[access.TOKEN_VARIABLE] = self._token or ""
        told[access.READ_ONLY_VARIABLE] = "1" if self._read_only else ""
        # With a password, it may stand behind a proxy of any name.
        if self.password is None:
            # Otherwise a web page could reach the dashboard by pointing its own name at loopback.
            command += [f"--server.allowedHosts={name}" for name in {self._host, "localhost", LOOPBACK, "::1"}]
        self._process = subprocess.Popen(
            command, env=os.environ | told, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        )
        self._wait_until_listening(self._process)
        self._announce(self.link(run=run), browser)

    def wait(self) -> None:
        """Serve until Ctrl-C."""
        if self._process:
            with suppress(KeyboardInterrupt):
                console.print("Press Ctrl-C to stop the dashboard.")
                self._process.wait()

    def stop(self) -> None:
        self._temporary.close()
        if self._process:
            self._process.kill()  # Whatever it writes is atomic.
            self._process.communicate()
            self._process = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _wait_until_listening(self, process: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection((reachable(self._host), self._port), timeout=1):
                return
            time.sleep(0.1)
        self.stop()
        raise UserError(
            f"The dashboard did not start at {self._origin}.", "See the messages above, or try another {port}."
        )

    def _announce(self, link: str, browser: bool) -> None:
        console.print(f"The dashboard is at {link}", style="bold", soft_wrap=True)
        if self._is_made_up:
            console.print(f"Its password is {self.password} (to choose your own, set {access.PASSWORD_VARIABLE}).")
        if not is_loopback(self._host):
            console.print(
                "Warning: it speaks plain HTTP, so on a network that you do not trust, put a proxy with TLS in front.",
                style="yellow",
            )
        if has_display():
            if browser:
                webbrowser.open(self._private_page(link) if self._token else link)
        elif is_loopback(self._host):
            target, path = self._origin.removeprefix("http://"), link.removeprefix(self._origin)
            console.print(
                f"From another computer, run this there and open http://localhost:{self._port}{path}\n"
                f"  ssh -L {self._port}:{target} {_user()}@{socket.gethostname()}",
                soft_wrap=True,
            )

    def _private_page(self, link: str) -> str:
        """A file that leads to the link, since every local user can read the browser's command line."""
        # A browser from Snap cannot read /tmp.
        folder = self._workspace if os.access(self._workspace, os.W_OK) and not self._read_only else None
        handle, name = tempfile.mkstemp(".html", "open-", folder)
        self._temporary.callback(Path(name).unlink, missing_ok=True)
        with os.fdopen(handle, "w", encoding="utf-8") as page:
            page.write(FRAGMENTS.redirect(link))
        return Path(name).as_uri()


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "USER"


def _free_port(host: str, requested: int | None) -> int:
    with listen(host, USUAL_PORTS if requested is None else [requested]) as listener:
        return listener.getsockname()[1]
