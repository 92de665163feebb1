"""The commands under `secondguess study`."""

import sys
from pathlib import Path
from typing import Any

import typer

from secondguess import study
from secondguess.cli.building import Call, command
from secondguess.errors import UserError
from secondguess.progress import console

MAX_WORDING_BYTES = 200_000

app = typer.Typer(help="Have experts rate saliency maps, blind, and get the statistics.", no_args_is_help=True)


def _show_study(call: Call, found: Any, *, texts: bool = False) -> None:
    from secondguess.studies.terminal import set_up

    call.show(found.summary(), set_up(found, texts=texts))


@command(app, study.create, kept="The finished maps are kept")
def _create(call: Call) -> None:
    _show_study(call, call(**{name: _read_wording(call[name]) for name in ("instructions", "consent")}))


@command(app, study.list)
def _list(call: Call) -> None:
    from secondguess.studies.terminal import study_list

    call.show(found := {"studies": call()}, study_list(found))


@command(app, study.show)
def _show(call: Call) -> None:
    _show_study(call, call(), texts=True)


@command(app, study.preview)
def _preview(call: Call) -> None:
    with call(wait=False) as server:
        _serve_until_stopped(call, server, {"link": server.link})


@command(app, study.exclude)
def _exclude(call: Call) -> None:
    _show_study(call, call())


@command(app, study.invite)
def _invite(call: Call) -> None:
    from secondguess.studies.raters import link_warnings
    from secondguess.studies.terminal import invitations

    found = call()
    result = {"study": call["study"], "invitations": [one._asdict() for one in found], "warnings": link_warnings(found)}
    call.show(result, invitations(result))


@command(app, study.revoke)
def _revoke(call: Call) -> None:
    call()
    call.show({"study": call["study"], "revoked": call["rater"]}, [f"The link of {call['rater']} no longer works."])


@command(app, study.serve)
def _serve(call: Call) -> None:
    with call(wait=False) as server:
        _serve_until_stopped(call, server, {"url": server.url})


@command(app, study.results)
def _results(call: Call) -> None:
    from secondguess.studies.terminal import rated

    call.show((results := call()).summary(), rated(results))


@command(app, study.export)
def _export(call: Call) -> None:
    path = call()
    call.show({"study": call["study"], "out": str(path)}, [f"Wrote {path}."])


@command(app, study.purge)
def _purge(call: Call) -> None:
    from secondguess.studies.findings import purge_notice

    name, rater, yes = call["study"], call["rater"], call["yes"]
    if not yes and sys.stdin.isatty():
        notice = purge_notice(study.show(name, workspace=call["workspace"]), rater)
        console.print(f"{notice} To go ahead, type {rater or name}: ", end="")
        if not (yes := sys.stdin.readline().strip() == (rater or name)):
            raise UserError("That is not the name, so nothing was erased.")
    call(yes=yes)
    erased = f"the study '{name}'" if rater is None else f"the rater '{rater}'"
    call.show({"study": name, "rater": rater, "purged": True}, [f"Erased {erased}."])


def _serve_until_stopped(call: Call, server: Any, result: dict[str, Any]) -> None:
    call.show(result)
    console.print("Press Ctrl-C to stop.")
    server.wait()


def _read_wording(value: str) -> str:
    if not value.startswith("@"):
        return value
    from secondguess.data.formats.opening import held_content
    from secondguess.data.formats.text_file import TextFile

    try:
        with (path := Path(value[1:]).expanduser()).open("rb") as file:
            content = file.read(MAX_WORDING_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read {value[1:]}: {error.strerror}. After @ comes a plain text file.") from error
    if len(content) > MAX_WORDING_BYTES or content.startswith((b"PK\x03\x04", b"%PDF", b"{\\rtf")):
        raise UserError(f"{path} is not a short plain text. Save the wording as a .txt file.")
    try:
        text = TextFile(held_content(path.name, content), None)
    except UserError:
        raise UserError(f"Cannot tell the encoding of {path}. Save it as UTF-8.") from None
    if text.warnings:
        console.print(f"Warning: {path.name} is not UTF-8. Check its accents in the preview.", style="yellow")
    if text.is_blank:
        raise UserError(f"{path} is empty. Write the wording into it, or leave the option out for the usual one.")
    return text.read()
