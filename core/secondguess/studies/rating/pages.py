"""The HTML that a rater gets."""

from pathlib import Path

from secondguess.reporting.templating import templates_of
from secondguess.studies.schedule import Turn
from secondguess.studies.session import MAX_COMMENT, RaterSession, item_of
from secondguess.studies.study import Study

STATIC = Path(__file__).with_name("static")

_templates = templates_of("secondguess.studies.rating")
_templates.globals |= {"own_style": None, "problem": None, "preview": None, "max_comment": MAX_COMMENT}


def welcome(study: Study, *, has_consented: bool, **frame: object) -> str:
    sizes = {"items": study.items, "practice": len(study.practised), "minutes": study.minutes}
    return _render("welcome", design=study.design, has_consented=has_consented, **sizes, **frame)


def item_page(session: RaterSession, position: int, **frame: object) -> str:
    place = {"position": position, "positions": session.positions, "practice": session.practice}
    preview = session.is_preview and f"Preview of text {session.turn(position).text}"
    shown = {"item": session.item(position), "answer": session.answers.get(position), "preview": preview}
    return _render("item", design=session.design, **place, **shown, **frame)


def closing(session: RaterSession) -> str:
    return _render("closing", skipped=session.skipped, last=session.positions, preview=session.is_preview and "Preview")


def message(text: str) -> str:
    return _render("message", message=text)


def still_pages(study: Study, text: int) -> dict[str, str]:
    """A text's screens by their conditions, or for 0 the instructions. They need no server, and take no answer."""
    style = (STATIC / "rating.css").read_text(encoding="utf-8")
    if text == 0:
        return {"All": welcome(study, has_consented=False, own_style=style)}
    names, pages = study.conditions["name"], {}
    frame = {"design": study.design, "own_style": style, "position": 1, "positions": study.items, "practice": 0}
    with study.database.reading() as connection:
        for showing in study.design.showings(len(names)):
            item = item_of(connection, study.id, study.design, Turn(text, *showing))
            pages[" beside ".join(names[list(showing)])] = _render("item", item=item, answer=None, **frame)
    return pages


def _render(name: str, **values: object) -> str:
    return _templates.get_template(f"{name}.html").render(values)
