"""The commands under `secondguess study`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import secondguess
from secondguess.cli import options as o
from secondguess.cli import printing, study_printing
from secondguess.cli.forcing import Force
from secondguess.errors import UserError
from secondguess.progress import console

app = typer.Typer(help="Have experts rate saliency maps, blind, and get the statistics.", no_args_is_help=True)

ITEMS, WORDING = "The items", "What raters read"
MAX_WORDING_BYTES = 200_000
Name = Annotated[str, Argument(help="A study's name.", metavar="STUDY")]


def _wording(help: str, metavar: str = "TEXT") -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel=WORDING, show_default=False)


@app.command()
def create(
    name: Name,
    conditions: Annotated[
        list[str], Argument(help="Two or more, such as demo-tatu:attention demo-plain:shap.", metavar="RUN:METHOD...")
    ],
    texts: Annotated[int, Option(help="Half correct predictions, half wrong.", rich_help_panel=ITEMS)] = 20,
    design: Annotated[
        str, Option(help="One map at a time, or two side by side.", metavar="single|pair", rich_help_panel=ITEMS)
    ] = "single",
    top_words: Annotated[
        int | None, Option(help="Highlight so many words in every map.", metavar="K", rich_help_panel=ITEMS)
    ] = None,
    show_label: Annotated[bool, Option(help="Show the true class.", rich_help_panel=ITEMS)] = True,
    agreeing: Annotated[bool, Option(help="Only texts on which the models agree.", rich_help_panel=ITEMS)] = True,
    practice: Annotated[int, Option(help="Items that do not count.", rich_help_panel=ITEMS)] = 2,
    seed: Annotated[int, Option(help="Seeds the texts and the orders.", rich_help_panel=ITEMS)] = 0,
    question: Annotated[str, _wording("Asked below each item.")] = "",
    scale: Annotated[str, _wording("The labels of 1 to 5.", "'A|B|C|D|E'")] = "",
    instructions: Annotated[str, _wording("Shown first. @FILE reads them from a file.")] = "",
    consent: Annotated[str, _wording("What a rater agrees to. @FILE reads it from a file.")] = "",
    stored_only: Annotated[
        bool, Option("--stored-only", help="Load no model: take only texts with stored maps.", rich_help_panel=o.MODEL)
    ] = False,
    trust_remote_code: o.TrustRemoteCode = False,
    device: o.Device = "auto",
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Choose texts, and freeze them with a map for each condition."""
    instructions, consent = _read_wording(instructions), _read_wording(consent)
    arguments = o.passed_on(locals())
    with printing.resumable("The finished maps are kept"):
        study_printing.show_study(secondguess.study.create(**arguments), as_json)


@app.command("list")
def list_studies(workspace: o.Workspace = None, as_json: o.Json = False) -> None:
    """List the studies, newest first."""
    printing.show({"studies": secondguess.study.list(workspace=workspace)}, study_printing.study_list, as_json)


@app.command()
def show(study: Name, workspace: o.Workspace = None, as_json: o.Json = False) -> None:
    """Print a study's set-up, and its texts by number."""
    study_printing.show_study(secondguess.study.show(study, workspace=workspace), as_json, texts=True)


@app.command()
def preview(
    study: Name,
    port: Annotated[int | None, Option(help="Default: the first free one from 8602.")] = None,
    browser: Annotated[bool, Option(help="Open a browser, if there is a display.")] = True,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Go through the study as a rater would. Your answers count nowhere."""
    with secondguess.study.preview(study, port=port, browser=browser, workspace=workspace, wait=False) as server:
        _serve_until_stopped(server, {"link": server.link}, as_json)


@app.command()
def exclude(
    study: Name,
    texts: Annotated[list[int], Argument(help="Numbers, as `show` and the preview give them.", metavar="TEXT...")],
    undo: Annotated[bool, Option("--undo", help="Put them back.")] = False,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Take texts out of a study, before anyone is invited."""
    study_printing.show_study(secondguess.study.exclude(study, texts, undo=undo, workspace=workspace), as_json)


@app.command()
def invite(
    study: Name,
    raters: Annotated[list[str] | None, Argument(help="A pseudonym for each.", metavar="[RATER...]")] = None,
    count: Annotated[int | None, Option(help="So many more, as R1, R2... Default: 1, if none is named.")] = None,
    expertise: Annotated[str, Option(help="Their field, to split the results by.", show_default=False)] = "",
    base_url: Annotated[
        str | None, Option(help="Where raters reach `study serve`. Default: as last time, or loopback.", metavar="URL")
    ] = None,
    renew: Annotated[bool, Option("--renew", help="Replace these raters' links, and keep their answers.")] = False,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Make a secret link for each rater. The first one fixes the study's texts."""
    from secondguess.judgements.raters import link_warnings

    options: dict[str, Any] = {"count": count, "expertise": expertise, "base_url": base_url, "renew": renew}
    found = secondguess.study.invite(study, raters or (), workspace=workspace, **options)
    result = {"study": study, "invitations": [one._asdict() for one in found], "warnings": link_warnings(found)}
    printing.show(result, study_printing.invitations, as_json)


@app.command()
def revoke(
    study: Name,
    rater: Annotated[str, Argument(help="A pseudonym.", metavar="RATER")],
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """End a rater's link. Their answers stay."""
    secondguess.study.revoke(study, rater, workspace=workspace)
    printing.show({"study": study, "revoked": rater}, lambda _: [f"The link of {rater} no longer works."], as_json)


@app.command()
def serve(
    study: Annotated[str | None, Argument(help="Default: every study.", metavar="[STUDY]")] = None,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(help="The port that the links, or your proxy, lead to.")] = 8601,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Serve the rating pages, and nothing else."""
    with secondguess.study.serve(study, host=host, port=port, workspace=workspace, wait=False) as server:
        _serve_until_stopped(server, {"url": server.url}, as_json)


@app.command()
def results(study: Name, workspace: o.Workspace = None, as_json: o.Json = False) -> None:
    """Print who has finished, and what they found."""
    study_printing.show_results(secondguess.study.results(study, workspace=workspace), as_json)


@app.command()
def export(
    study: Name,
    out: Annotated[Path, Option(help="A .csv, .parquet or .jsonl file.", metavar="FILE")],
    force: Force = False,
    texts: Annotated[bool, Option(help="Include the texts.")] = True,
    comments: Annotated[bool, Option(help="Include the comments.")] = True,
    history: Annotated[bool, Option("--history", help="Add the practice, and answers that were changed.")] = False,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Write a line for each answer."""
    path = secondguess.study.export(
        study, out, texts=texts, comments=comments, history=history, force=force, workspace=workspace
    )
    printing.show({"study": study, "out": str(path)}, lambda _: [f"Wrote {path}."], as_json)


@app.command()
def purge(
    study: Name,
    rater: Annotated[str | None, Option(help="Erase only this rater, who has withdrawn.", metavar="PSEUDONYM")] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Erase a study or a rater for good."""
    if not yes and sys.stdin.isatty():
        from secondguess.judgements.findings import purge_notice

        notice = purge_notice(secondguess.study.show(study, workspace=workspace), rater)
        console.print(f"{notice} To go ahead, type {rater or study}: ", end="")
        if not (yes := sys.stdin.readline().strip() == (rater or study)):
            raise UserError("That is not the name, so nothing was erased.")
    secondguess.study.purge(study, rater=rater, yes=yes, workspace=workspace)
    erased = f"the study '{study}'" if rater is None else f"the rater '{rater}'"
    printing.show({"study": study, "rater": rater, "purged": True}, lambda _: [f"Erased {erased}."], as_json)


def _serve_until_stopped(server: Any, result: dict[str, Any], as_json: bool) -> None:
    printing.show(result, lambda _: [], as_json)
    console.print("Press Ctrl-C to stop.")
    server.wait()


def _read_wording(value: str) -> str:
    if not value.startswith("@"):
        return value
    from secondguess.data.opening import held_content
    from secondguess.data.text_file import TextFile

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
