"""A run's numbers, arranged as the tables and charts show them."""

import shlex
from typing import Any, Literal

import numpy as np
import pandas as pd

from secondguess import metrics
from secondguess.metrics.calibration import Binning, assign_bins
from secondguess.metrics.selective import OperatingPoint
from secondguess.runs.memory import remembered
from secondguess.runs.recommendation import NEGLIGIBLE
from secondguess.runs.run import Run

Verdict = Literal["baseline", "better", "worse", "within noise", "same ranking"]

METRICS = {"e_aurc": "e-AURC ×100", "aurc": "AURC ×100", "augrc": "AUGRC ×100", "auroc": "Error AUROC"}


def ranked_estimators(run: Run) -> list[str]:
    """Keys by e-AURC on the test split, best first."""
    return sorted(run.estimators, key=lambda key: round(run.estimators[key]["e_aurc"], 12))


def verdict(run: Run, key: str) -> Verdict:
    """How an estimator's e-AURC compares with SR's, going by the paired 95% interval."""
    low, high = run.estimators[key]["e_aurc_difference_interval"]
    if key == "sr":
        return "baseline"
    if max(abs(low), abs(high)) <= max(NEGLIGIBLE * run.estimators["sr"]["e_aurc"], 1e-12):
        return "same ranking"
    return "better" if high < 0 else "worse" if low > 0 else "within noise"


def estimator_numbers(run: Run) -> pd.DataFrame:
    """A line for each estimator, best first, with each metric as `NAME`, `NAME_low` and `NAME_high`."""
    lines = []
    for key in ranked_estimators(run):
        found = run.estimators[key]
        line: dict[str, Any] = {
            "estimator": key,
            "name": run.estimator_name(key),
            "against_sr": verdict(run, key),
        }
        for metric in (*METRICS, "e_aurc_difference"):
            values = np.array([found[metric], *found[f"{metric}_interval"]], dtype=float)
            line |= dict(zip((metric, f"{metric}_low", f"{metric}_high"), values, strict=True))
        lines.append(line)
    return pd.DataFrame(lines)


@remembered()
def estimator_table(run: Run) -> pd.DataFrame:
    """`estimator_numbers` as text, each figure with its 95% interval."""
    numbers = estimator_numbers(run)
    table = {"Estimator": numbers["name"], "Against SR": numbers["against_sr"]}
    for metric, title in METRICS.items():
        scale, digits = (1, 3) if metric == "auroc" else (100, 2)
        table[title] = [
            "undefined" if np.isnan(value) else f"{value:.{digits}f} ({low:.{digits}f}–{high:.{digits}f})"
            for value, low, high in numbers[[metric, f"{metric}_low", f"{metric}_high"]].to_numpy() * scale
        ]
    return pd.DataFrame(table)


@remembered()
def curves(run: Run) -> pd.DataFrame:
    """The risk under each estimator, the `oracle` and a `random` order, indexed by coverage."""
    table = pd.DataFrame(
        {key: run.risk_coverage(key).set_index("coverage")["risk"] for key in [*run.estimators, "oracle"]}
    )
    return table.assign(random=1 - run.evaluation["accuracy"])


@remembered(240)
def operating_point(run: Run, key: str, coverage: float) -> OperatingPoint:
    test = run.is_test
    return metrics.operating_point(run.scores.loc[test, key], run.rows.loc[test, "wrong"], coverage=coverage)


@remembered()
def class_table(run: Run) -> pd.DataFrame:
    """Precision and recall on the test split, beside those of always answering the commonest class."""
    test = run.rows[run.is_test]
    table = metrics.class_table(test["label"], test["prediction"], classes=len(run.classes))
    majority = np.full(len(test), run.classes.index(run.evaluation["majority_class"]))
    baseline = metrics.class_table(test["label"], majority, classes=len(run.classes))
    table.insert(0, "class", run.classes)
    notes = np.select([table["rows"] == 0, table["predicted"] == 0], ["no test rows", "never predicted"], "")
    return table.assign(majority_recall=baseline["recall"], note=notes)


@remembered()
def confusion(run: Run) -> pd.DataFrame:
    test = run.rows[run.is_test]
    return metrics.confusion_counts(test["label"], test["prediction"])


@remembered(4)
def calibration_rows(run: Run, *, variant: str, of_class: int | None, bins: int, binning: Binning) -> pd.DataFrame:
    """Each test row's `confidence`, whether that claim came true (`correct`), and its `bin`, by id.

    The claim is the prediction, or with `of_class` that the row is of that class.
    """
    rows, probabilities = run.rows[run.is_test], run.probabilities(variant=variant)[run.is_test]
    if of_class is None:
        claimed, confidence = run.rule.claims(run.logits[run.is_test], probabilities)
        claims = pd.DataFrame({"confidence": confidence, "correct": rows["label"] == claimed})
    else:
        claims = pd.DataFrame({"confidence": probabilities[:, of_class], "correct": rows["label"] == of_class})
    return claims.assign(bin=assign_bins(claims["confidence"], bins=bins, binning=binning)[0])


@remembered()
def prediction_table(run: Run) -> pd.DataFrame:
    """How often each class is predicted, and how surely, commonest first."""
    table = run.rows.groupby("prediction")["confidence"].agg(rows="size", confidence="mean")
    table = table.reindex(range(len(run.classes))).fillna({"rows": 0}).astype({"rows": int})
    table.insert(0, "class", run.classes)
    return table.assign(share=table["rows"] / len(run.rows)).sort_values("rows", ascending=False, kind="stable")


def confidence_counts(run: Run) -> pd.DataFrame:
    """The `rows` in each twentieth, from `low` to `high`."""
    rows, edges = np.histogram(run.rows["confidence"], np.linspace(0, 1, 21))
    return pd.DataFrame({"low": edges[:-1], "high": edges[1:], "rows": rows}).iloc[np.flatnonzero(rows)[0] :]


def provenance(run: Run) -> dict[str, str]:
    """How the run was made, as names and values."""
    manifest = run.manifest
    facts = {f"{role} column": name for role, name in manifest["data"]["columns"].items() if name}
    facts |= {f"{split} rows": f"{rows:,}" for split, rows in run.split_sizes.items()}
    facts |= {
        f"{run.estimator_name(key)} fitted on": f"{found['fitted_on']} rows"
        for key, found in run.estimators.items()
        if "fitted_on" in found
    }
    read = run.stage("outputs").info
    if run.has("model"):
        facts["long texts"] = f"{read.get('long', 'start')}, {read['max_length']:,} tokens"
    if method := manifest["model"].get("method"):
        facts["trained as"] = f"TATU, temperature {manifest['model']['temperature']:.2f}" if run.is_tatu else method
    facts["model revision"] = manifest["model"]["revision"][:12]
    return facts | {name: str(manifest[name]) for name in ("device", "precision", "seed", "updated")}


def repeat_command(run: Run, *, with_mc_dropout: bool = False) -> str | None:
    """The command that resumes or repeats the run in its workspace, if it was made from files."""
    if not (words := run.manifest.get("command")):
        return None
    kept = [word for word in words if not (with_mc_dropout and word == "--mc-passes=0")]
    return shlex.join([*kept, _workspace_flag(run)])


def resume_command(run: Run) -> str | None:
    """The command that finishes a stopped run."""
    options = run.manifest.get("explaining")
    if not options or run.manifest["pending"] or run.unmeasured_sets:
        return repeat_command(run)
    options = options | {"methods": options["methods"] and ",".join(options["methods"])}
    flags = [f"--{name}={value}" for name, value in options.items() if name != "also" and value is not None]
    return command_on(run, "explain", *flags, *(f"--also={row}" for row in options["also"]))


def sweep_command(run: Run, *flags: str) -> str | None:
    """The command that repeats the run's sweep, if it has one."""
    if run.sweep.empty:
        return None
    grid = run.stage("sweep").info["grid"]
    values = {name: ",".join(f"{value:g}" for value in grid[name] or [0]) for name in grid}
    return command_on(
        run, "sweep", *(f"--{name.replace('passes', 'mc-passes')}={values[name]}" for name in grid), *flags
    )


def command_on(run: Run, command: str, *flags: str) -> str:
    # A name that starts with a dash would be read as an option.
    return shlex.join(
        ["secondguess", command, *flags, _workspace_flag(run), *["--"] * run.name.startswith("-"), run.name]
    )


def _workspace_flag(run: Run) -> str:
    return f"--workspace={run.folder.resolve().parent.parent}"
