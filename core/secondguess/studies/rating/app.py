"""The routes. A link's token is the only key, and every address is relative, so that a proxy may add a path."""

from collections.abc import Callable
from functools import partial
from sqlite3 import Connection
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from secondguess.errors import UserError
from secondguess.progress import console
from secondguess.store.database import Database, StorageError
from secondguess.studies.rating import pages
from secondguess.studies.session import Answer, RaterSession, UnknownLinkError
from secondguess.studies.study import Study

MAX_BODY_BYTES = 64_000
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
    "img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
NO_LINK = "Open the link that you were sent, with all of its characters."
NOT_SAVED = "Your answer was not saved, because the server could not store it. Try again in a moment."
NOT_READ = "The study cannot be read just now. Your answers so far are kept. Try again in a moment."


def make_app(database: Database, study_name: str | None = None, *, previews: bool = False) -> Starlette:
    """With `study_name`, the links of other studies do not work."""
    desk = _Desk(database, partial(RaterSession, study_name=study_name, previews=previews))

    def show(request: Request) -> Response:
        return desk.show(request.path_params["token"], _whole_number(request.query_params.get("item")))

    async def submit(request: Request) -> Response:
        body = b""
        try:
            async for chunk in request.stream():
                if len(body := body + chunk) > MAX_BODY_BYTES:
                    return _html(pages.message("That is too long to be an answer."), 413)
        except ClientDisconnect:
            return Response(status_code=400)
        form = dict(parse_qsl(body.decode(errors="replace")))
        by_script = request.headers.get("accept") == "application/json"
        return await run_in_threadpool(desk.submit, request.path_params["token"], form, by_script=by_script)

    routes = [
        Route("/r/{token}", show),
        Route("/r/{token}", submit, methods=["POST"]),
        Mount("/static", StaticFiles(directory=pages.STATIC)),
    ]
    app = Starlette(routes=routes, exception_handlers={404: lambda *_: _html(pages.message(NO_LINK), 404)})
    app.router.redirect_slashes = False
    return app


class _Desk:
    def __init__(self, database: Database, open_session: Callable[[Connection, str], RaterSession]) -> None:
        self._database, self._open_session = database, open_session

    def show(
        self,
        token: str,
        position: int | None,
        *,
        problem: str | None = None,
        status: int = 200,
        comment: str | None = None,
    ) -> Response:
        """The next unanswered item, or an earlier one. Position 0 is the instructions."""
        try:
            with self._database.reading() as connection:
                session = self._open_session(connection, token)
                position = session.next_position if position is None else min(position, session.next_position)
                if position == 0 or not session.has_consented:
                    study = Study(self._database, session.study_name, within=connection)
                    frame = {"problem": problem, "preview": session.is_preview and "Preview"}
                    page = pages.welcome(study, has_consented=session.has_consented, **frame)
                elif position > session.positions:
                    page = pages.closing(session)
                else:
                    page = pages.item_page(session, position, problem=problem, unsaved_comment=comment)
        except UnknownLinkError as error:
            return _html(pages.message(str(error)), 404)
        except StorageError as error:
            console.print(f"Error: {error}", style="red")
            return _html(pages.message(problem or NOT_READ), 503)
        return _html(page, status)

    def submit(self, token: str, form: dict[str, str], *, by_script: bool) -> Response:
        """The answer is committed before the reply that leads on."""
        position, comment = _whole_number(form.get("position")), form.get("comment", "")
        try:
            with self._database.writing() as connection:
                session = self._open_session(connection, token)
                if "consent" in form:
                    session.consent()
                else:
                    rating = None if form.get("rating") == "skip" else _whole_number(form.get("rating")) or 0
                    session.answer(position or 0, rating, _kept_comment(session, position, form), _seconds(form))
        except UserError as error:
            problem, status = str(error), 404 if isinstance(error, UnknownLinkError) else 400
            if isinstance(error, StorageError):
                console.print(f"Error: {error}", style="red")  # The cause names paths, so it is for the lead alone.
                problem, status = NOT_SAVED, 503
            if by_script:
                return JSONResponse({"problem": problem}, status, HEADERS)
            return self.show(token, position, problem=problem, status=status, comment=comment)
        return JSONResponse({"next": token}, headers=HEADERS) if by_script else RedirectResponse(token, 303, HEADERS)


def _kept_comment(session: RaterSession, position: int | None, form: dict[str, str]) -> str:
    """A tab that was opened before the item was answered must not blank the comment that it never showed."""
    earlier = session.answers.get(position or 0, Answer(None, ""))
    return form.get("comment") or ("" if "revisited" in form else earlier.comment)


def _whole_number(value: str | None) -> int | None:
    return int(value) if value and value.isdecimal() and len(value) < 9 else None


def _seconds(form: dict[str, str]) -> float | None:
    try:
        return float(form.get("seconds", ""))
    except ValueError:
        return None


def _html(page: str, status: int) -> Response:
    return HTMLResponse(page, status, HEADERS)
