"""A run's numbers, arranged as the tables and charts show them."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from secondguess import metrics
from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.out_of_scope import catch_table, has_out_of_scope, tested
from secondguess.analysis.recommendation import NEGLIGIBLE
from secondguess.analysis.scoring import CURVE_POINTS
from secondguess.caching import cached
from secondguess.messages import flag
from secondguess.metrics.calibration import Binning, assign_bins
from secondguess.metrics.multi_label import label_table
from secondguess.metrics.selective import OperatingPoint
from secondguess.multi_label import MultiLabel
from secondguess.store.commands import in_workspace

Verdict = Literal["baseline", "better", "worse", "within noise", "same ranking"]

METRICS = {"e_aurc": "e-AURC ×100", "aurc": "AURC ×100", "augrc": "AUGRC ×100", "auroc": "Error AUROC"}


def ranked_estimators(run: BaseRun) -> list[str]:
    """Keys by e-AURC on the test split, best first."""
    return sorted(run.estimators, key=lambda key: round(run.estimators[key]["e_aurc"], 12))


def verdict(run: BaseRun, key: str) -> Verdict:
    """How an estimator's e-AURC compares with SR's, going by the paired 95% interval."""
    low, high = run.estimators[key]["e_aurc_difference_interval"]
    if key == "sr":
        return "baseline"
    if max(abs(low), abs(high)) <= max(NEGLIGIBLE * run.estimators["sr"]["e_aurc"], 1e-12):
        return "same ranking"
    return "better" if high < 0 else "worse" if low > 0 else "within noise"


def estimator_numbers(run: BaseRun) -> pd.DataFrame:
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
        if len(caught := catch_table(run)["caught"]):
            line["out_of_scope_caught"] = caught[key]
        lines.append(line)
    return pd.DataFrame(lines)


@cached()
def estimator_table(run: BaseRun) -> pd.DataFrame:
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


@cached()
def curves(run: BaseRun) -> pd.DataFrame:
    """The risk under each estimator, the `oracle` and a `random` order, by coverage. Out of scope is wrong."""
    keys, wrong = [*run.estimators, "oracle"], tested(run, "sr")[1]
    if has_out_of_scope(run):
        rankings = (wrong if key == "oracle" else tested(run, key)[0] for key in keys)
        found = [metrics.risk_coverage_curve(scores, wrong, max_points=CURVE_POINTS) for scores in rankings]
    else:
        found = list(map(run.risk_coverage, keys))
    table = pd.DataFrame({key: curve.set_index("coverage")["risk"] for key, curve in zip(keys, found, strict=True)})
    return table.assign(random=wrong.mean())


@cached(240)
def operating_point(run: BaseRun, key: str, coverage: float) -> OperatingPoint:
    return metrics.operating_point(*tested(run, key), coverage=coverage)


@cached()
def class_table(run: BaseRun) -> pd.DataFrame:
    """Precision and recall on the test split, with those of always answering the commonest class."""
    test, task = run.rows[run.is_test], run.task
    majority = np.full(len(test), task.outcome_of(run.evaluation["majority_class"]))
    if isinstance(task, MultiLabel):
        labels = task.members(test["label"])
        table, baseline = (label_table(labels, task.members(one)) for one in (test["prediction"], majority))
        table = table.assign(threshold=task.thresholds).join(run.stage("evaluation").table("labels"))
    else:
        table, baseline = (
            metrics.class_table(test["label"], one, classes=len(run.classes))[: len(task.label_classes)]
            for one in (test["prediction"], majority)
        )
    table.insert(0, "class", task.label_classes)
    notes = np.select([table["rows"] == 0, table["predicted"] == 0], ["no test rows", "never predicted"], "")
    return table.assign(majority_recall=baseline["recall"], note=notes)


def row_errors(run: BaseRun) -> pd.DataFrame:
    """For a multi-label model, the test `rows` that have each number of `wrong_labels`."""
    return pd.DataFrame(enumerate(run.evaluation["wrong_labels"]), columns=["wrong_labels", "rows"])


@cached()
def confusion(run: BaseRun) -> pd.DataFrame:
    test = run.rows[run.is_test]
    return metrics.confusion_counts(test["label"], test["prediction"])


@cached(4)
def calibration_rows(run: BaseRun, *, variant: str, of_class: int | None, bins: int, binning: Binning) -> pd.DataFrame:
    """Each test row's `confidence`, whether that claim came true (`correct`), and its `bin`, by id.

    The claim is the prediction, or with `of_class` that the row is of that class.
    """
    rows, probabilities = run.rows[run.is_test], run.probabilities(variant=variant)[run.is_test]
    if of_class is None:
        claimed, confidence = run.task.judged_classes(run.logits[run.is_test], probabilities)
        claims = pd.DataFrame({"confidence": confidence, "correct": rows["label"] == claimed})
    else:
        is_of_class = run.task.has(rows["label"], of_class)
        claims = pd.DataFrame({"confidence": probabilities[:, of_class], "correct": is_of_class}, rows.index)
    return claims.assign(bin=assign_bins(claims["confidence"], bins=bins, binning=binning)[0])


@cached()
def prediction_table(run: BaseRun) -> pd.DataFrame:
    """How often each class is predicted, and how surely, commonest first."""
    given = run.rows
    if isinstance(run.task, MultiLabel):
        rows, labels = run.task.members(given["prediction"]).nonzero()
        given = pd.DataFrame({"prediction": labels, "confidence": run.task.probabilities(run.logits[rows, labels])})
    table = given.groupby("prediction")["confidence"].agg(rows="size", confidence="mean")
    table = table.reindex(range(len(run.classes))).fillna({"rows": 0}).astype({"rows": int})
    table.insert(0, "class", run.classes)
    return table.assign(share=table["rows"] / len(run.rows)).sort_values("rows", ascending=False, kind="stable")


def confidence_counts(run: BaseRun) -> pd.DataFrame:
    """The `rows` in each twentieth, from `low` to `high`."""
    rows, edges = np.histogram(run.rows["confidence"], np.linspace(0, 1, 21))
    return pd.DataFrame({"low": edges[:-1], "high": edges[1:], "rows": rows}).iloc[np.flatnonzero(rows)[0] :]


def provenance(run: BaseRun) -> dict[str, str]:
    """How the run was made, as names and values."""
    manifest = run.record
    facts = {f"{role} column": name for role, name in manifest.data.columns if name}
    facts |= {f"{split} rows": f"{rows:,}" for split, rows in run.split_sizes.items()}
    facts |= {
        f"{run.estimator_name(key)} fitted on": f"{found['fitted_on']} rows"
        for key, found in run.estimators.items()
        if "fitted_on" in found
    }
    read = run.stage("outputs").info
    if read["max_length"]:
        facts["long texts"] = f"{read['long']}, {read['max_length']:,} tokens"
    if method := manifest.model.method:
        facts["trained as"] = f"TATU, temperature {manifest.model.temperature:.2f}" if run.is_tatu else method
    facts |= {"embeddings": f"borrowed from {manifest.model.encoder.name}"} if manifest.model.encoder else {}
    facts["model revision"] = manifest.model.revision[:12]
    return facts | {name: str(getattr(manifest, name)) for name in ("device", "precision", "seed", "updated")}


def repeat_command(run: BaseRun, *, with_mc_dropout: bool = False) -> str | None:
    """The command that resumes or repeats the run in its workspace, if it was made from files."""
    if not (words := run.record.command):
        return None
    kept = [word for word in words if not (with_mc_dropout and word == flag("mc_passes", "=0"))]
    return in_workspace(run.folder.resolve(), kept)
