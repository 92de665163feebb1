"""Each command calls the function of the same name, and prints the result."""

import os
from functools import partial
from typing import Annotated, Any

import typer

from secondguess.api import additions, analysis, browsing, checks, diagnosis, gates, models, presenting
from secondguess.cli import studies
from secondguess.cli.building import Call, command
from secondguess.declaring import one_of, require
from secondguess.diagnosis.options import Hypothesis
from secondguess.errors import OptionError
from secondguess.options import ARGUMENTS
from secondguess.version import __version__

FAILED, IN_DOUBT = 1, 3
STAGES_KEPT = "The finished stages are kept"

app = typer.Typer(
    help="See where a text classifier is confidently wrong, why, and which predictions to hand to a person.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"secondguess {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    workspace: Annotated[str | None, typer.Option(help=ARGUMENTS["workspace"].help, metavar="DIR")] = None,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    if workspace:
        os.environ["SECONDGUESS_WORKSPACE"] = workspace


def _show_run(call: Call, run: Any) -> None:
    from secondguess.reporting.printouts import run_results

    call.show(run.summary(), run_results(run))


@command(app, analysis.demo, kept=STAGES_KEPT)
def _demo(call: Call) -> None:
    call(on_done=partial(_show_run, call))


@command(app, analysis.analyze, flags={"serve": "--serve/--no-serve"}, kept=STAGES_KEPT)
def _analyze(call: Call) -> None:
    call(on_done=partial(_show_run, call))


@command(app, analysis.import_, "import", required=["file"], kept=STAGES_KEPT)
def _import(call: Call) -> None:
    _show_run(call, call())


@command(app, browsing.inspect)
def _inspect(call: Call) -> None:
    from secondguess.reporting.printouts import file_description

    call.show(found := call(), file_description(found))


@command(app, browsing.serve)
def _serve(call: Call) -> None:
    with call(wait=False) as dashboard:
        call.show({"url": dashboard.url})
        dashboard.wait()


@command(app, browsing.list_runs, "list")
def _list(call: Call) -> None:
    from secondguess.reporting.printouts import run_list

    call.show(found := {"runs": call()}, run_list(found))


@command(app, browsing.show)
def _show(call: Call) -> None:
    _show_run(call, call())


@command(app, diagnosis.problems, flags={"of_class": "--class"})
def _problems(call: Call) -> None:
    from secondguess.diagnosis.terminal import listed

    is_about_hypotheses = any(call[name] for name in (*Hypothesis.declared(), "forget"))
    call.show(
        (found := call()).summary(), listed(found, only_hypotheses=is_about_hypotheses and bool(found.hypotheses))
    )


@command(app, diagnosis.audit)
def _audit(call: Call) -> None:
    from secondguess.diagnosis.terminal import audited

    call.show((found := call()).summary(), audited(found))


@command(app, browsing.export)
def _export(call: Call) -> None:
    path = call()
    call.show({"run": call["run"], "out": str(path)}, [f"Wrote {path}."])


@command(app, browsing.delete)
def _delete(call: Call) -> None:
    from secondguess.api.deleting import delete_and_tell

    result = delete_and_tell(call["run"], model=call["model"], workspace=call["workspace"])
    lines = [f"Deleted the run '{call['run']}'."] if result["deleted"] else []
    call.show(result, [*lines, *(f"Removed the model {path}." for path in result["removed_models"])])


@command(app, additions.explain, kept="The finished maps are kept")
def _explain(call: Call) -> None:
    from secondguess.saliency.presenter import explained

    call.show((run := call()).summary(), explained(run))


@command(app, additions.attack, flags={"shared_with": "--with"}, kept=STAGES_KEPT)
def _attack(call: Call) -> None:
    from secondguess.shift.presenter import attacked

    call.show((run := call()).summary(), attacked(run))


@command(app, additions.sweep, kept="The finished settings and passes are kept")
def _sweep(call: Call) -> None:
    from secondguess.sweeps.presenter import swept
    from secondguess.sweeps.results import summary

    call.show(summary(run := call()), swept(run))


@command(app, browsing.review)
def _review(call: Call) -> None:
    from secondguess.labels.terminal import reviewed

    call.show(summary := (review := call()).summary(), reviewed(review, summary))


@command(app, gates.gate, flags={"of_class": "--class"})
def _gate(call: Call) -> None:
    from secondguess.gates.terminal import certified

    call.show(summary := (certificate := call()).summary(), certified(certificate, summary))


@command(app, gates.score, kept="The finished rows are kept")
def _score(call: Call) -> None:
    from secondguess.gates.terminal import scored

    call.show(result := call(), scored(result, call["gate"]))
    if result["in_doubt"]:
        raise typer.Exit(IN_DOUBT)


@command(app, gates.confirm)
def _confirm(call: Call) -> None:
    from secondguess.gates.terminal import confirmed

    call.show(result := call(), confirmed(result))
    if result["outcome"] != "confirmed" and not result["out"]:
        raise typer.Exit(IN_DOUBT)


@command(app, models.train, kept="The checkpoint is kept")
def _train(call: Call) -> None:
    from secondguess.training.terminal import trained

    training = call()
    if os.environ.get("RANK", "0") == "0":  # Under a launcher, one process speaks for all.
        call.show(summary := training.summary(), trained(summary))


@command(app, checks.check)
def _check(call: Call) -> None:
    from secondguess.checks.terminal import checked

    found, files = call(), {name: call[name] for name in ("markdown", "junit")}
    written = (f"Wrote {file}." for file in files.values() if file)
    call.show(found.summary(texts=call["texts"]) | files, [*checked(found, texts=call["texts"]), *written])
    if not found.passed:
        raise typer.Exit(FAILED)


@command(app, checks.suite)
def _suite(call: Call) -> None:
    from secondguess.checks.terminal import suite_rows

    call.show((found := call()).summary(), suite_rows(found))


@command(app, presenting.compare)
def _compare(
    call: Call, *, table: str | None = None, out: str | None = None, force: bool = False, shift: str | None = None
) -> None:
    """In Python, these are choices of the methods of a `Comparison`.

    Parameters
    ----------
    table : {estimators, scores, calibration, changes}
        The one to show or write.
    out : file
        A .csv, .md or .tex file.
    force : bool
        Replace what is at `out`, even if this command did not write it.
    shift : str
        The shifted set in the calibration table.
    """
    from secondguess.comparison.presenter import compared_runs
    from secondguess.reporting.tables import saved_table

    compared = call()
    makers = {
        "scores": compared.scores,
        "estimators": compared.estimators,
        "calibration": lambda: compared.calibration(shift),
        "changes": compared.changes_table,
    }
    require("table", table, one_of(*makers))
    if table == "changes" and len(compared.runs) != 2:
        raise OptionError("table", "changes takes two runs.")
    if out is not None:
        saved_table(out, compared.origin, force=force)
    tables = [makers[name]() for name in ([table or "estimators"] if table or out else list(makers)[:3])]
    summary = compared.summary(shift) | {"out": out}
    if table == "changes":
        summary["changes"] = tables[0].numbers.to_dict("records")
    if out is None:
        call.show(summary, compared_runs(compared, tables))
    else:
        tables[0].save(out, force=force)
        call.show(summary, [*compared_runs(compared, []), f"Wrote {out}."])


@command(app, presenting.figure, required=["out"])
def _figure(call: Call) -> None:
    call()
    call.show({"figure": call["name"], "runs": call["runs"], "out": call["out"]}, [f"Wrote {call['out']}."])


@command(app, presenting.report)
def _report(call: Call) -> None:
    path, card = call(), call["model_card"]
    found = {"runs": call["runs"], "out": str(path), "texts": call["texts"], "model_card": card}
    call.show(found, [f"Wrote {path}{f', and the evaluation in {card}' if card else ''}."])


app.add_typer(studies.app, name="study")
