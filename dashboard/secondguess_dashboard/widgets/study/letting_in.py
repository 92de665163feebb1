"""Serving a study's rating pages from the dashboard's process, on a port of their own."""

from contextlib import suppress
from urllib.parse import urlsplit

import streamlit as st

from secondguess.addresses import LOOPBACK, is_loopback, reachable
from secondguess.errors import UserError
from secondguess.studies import findings
from secondguess.studies.options import PORT
from secondguess.studies.raters import checked_base_url
from secondguess.studies.rating.app import make_app
from secondguess.studies.rating.serving import RatingServer
from secondguess.studies.study import Study
from secondguess_dashboard.widgets import adding, text
from secondguess_dashboard.widgets.actions import Action

_servers: dict[str, RatingServer] = {}
"""By study, for all viewers."""


def letting_in(study: Study, base_url: str) -> None:
    (port, is_direct), action = _reached_by(base_url), Action(f"serve {study.id}")
    if server := _servers.get(study.name):
        text.note(f"The rating pages are open at {server.url}, for as long as this dashboard runs.")
    else:
        text.note("The links work while the rating pages are open. Those show nothing of this dashboard.")
    with st.container(horizontal=True, vertical_alignment="center"):
        if server:
            action.button("Close the rating pages", lambda: close(study.name), icon=":material/stop:")
        elif not is_direct:
            action.button("Open the rating pages", lambda: _open(study, port), icon=":material/play_arrow:")
        flags = (["--host=0.0.0.0"] if is_direct else []) + ([f"--port={port}"] if port != PORT else [])
        adding.in_a_terminal(findings.command(study, "serve", *flags))
    action.show_problem()
    if is_direct:
        text.note("At this base URL they would be open to the network without TLS, which only the command does.")
    else:
        text.note(f"For raters on other computers, put a proxy with TLS in front of port {port}, and give its address.")


def close(study: str) -> None:
    if server := _servers.pop(study, None):
        server.stop()


def _open(study: Study, port: int) -> None:
    try:
        _servers[study.name] = RatingServer(make_app(study.database, study.name), LOOPBACK, [port])
    except UserError as error:
        raise UserError(
            f"Port {port} is taken. Close what is served there, or give the base URL another port."
        ) from error


def _reached_by(base_url: str) -> tuple[int, bool]:
    """The port to serve on, and whether other computers would come straight to it, with no proxy between."""
    with suppress(UserError):
        parts = urlsplit(checked_base_url(base_url))
        if parts.scheme == "http" and parts.port:
            return parts.port, not is_loopback(reachable(parts.hostname or ""))
    return PORT, False
