"""A run's shifted sets, arranged as the tables and charts show them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from secondguess.analysis.base_run import VARIANTS, BaseRun
from secondguess.caching import cached
from secondguess.errors import UserError
from secondguess.phrasing import listing

NO_SOURCE = -1
"""The `source` of a row that is no variant of one of the run's."""
ORDER = ("shared", "attack", "replay", "file", "typos", "casing")


@cached()
def measured_sets(run: BaseRun) -> dict[str, dict[str, Any]]:
    """The results on each set of shifted texts, by key."""
    stages = run.stages_of("shift")
    return {key: stages[key].info for key in sorted(stages, key=position_of)}


def position_of(key: str) -> int:
    kind = key.partition("_")[0]
    return ORDER.index(kind) if kind in ORDER else len(ORDER)


def shifted_rows(run: BaseRun, key: str) -> pd.DataFrame:
    """Each shifted text with its label, prediction and scores, and its `original` where it has one."""
    if key not in (sets := measured_sets(run)):
        found = f"It has {listing(sets)}." if sets else "Make some with: secondguess attack RUN"
        raise UserError(f"The run '{run.name}' has no shifted set '{key}'. {found}")
    rows, measured = run.stage(f"texts.{key}").table("rows"), run.stage(f"shift.{key}")
    names, logits = run.task.names, measured.array("logits")
    predictions, confidence = run.task.predict(logits), run.task.confidence(logits)
    table = rows[["text", "text_pair"]].assign(
        label=names(rows["label"]), prediction=names(predictions), confidence=confidence
    )
    if (rows["source"] != NO_SOURCE).all():
        clean = run.named_rows(pd.Index(rows["source"])).set_axis(rows.index)
        table = table.assign(
            row=clean["row"],
            original=clean["text"],
            original_prediction=clean["prediction"],
            original_confidence=clean["confidence"],
        )
    rest = rows.drop(columns=["source", "text", "text_pair", "label"])
    return table.join(rest).join(measured.table("scores").add_prefix("u_"))


def claims(run: BaseRun, key: str, variant: str, *, shifted: bool) -> pd.DataFrame:
    """Each row's `confidence` and whether it is `correct`, for the shifted set or for the clean rows behind it."""
    rows = run.stage(f"texts.{key}").table("rows")
    if shifted:
        probabilities, labels = run.variant_of(f"shift.{key}", variant), rows["label"].to_numpy()
        logits, ids = run.stage(f"shift.{key}").array("logits"), rows.index
    else:
        from_file = (rows["source"] == NO_SOURCE).all()
        clean = run.is_test if from_file else run.rows.index.get_indexer(rows["source"])
        probabilities, labels = run.probabilities(variant=variant)[clean], run.rows["label"].to_numpy()[clean]
        logits, ids = run.logits[clean], run.rows.index[clean]
    claimed, confidence = run.task.judged_classes(logits, probabilities)
    return pd.DataFrame({"confidence": confidence, "correct": claimed == labels}, ids)


def same_set(runs: Sequence[BaseRun], texts_hash: str) -> list[tuple[BaseRun, dict[str, Any]]]:
    """The runs that were measured on these very texts, each with its results."""
    found = ((run, next((s for s in measured_sets(run).values() if s["texts"] == texts_hash), None)) for run in runs)
    return [(run, results) for run, results in found if results]


def variant_table(measured: list[tuple[BaseRun, dict[str, Any]]]) -> pd.DataFrame:
    """A line for each run and variant, with `accuracy` and each calibration metric as `NAME_clean`, `NAME_shifted`."""
    lines = []
    for run, results in measured:
        for variant, title in VARIANTS.items():
            if results["shifted"]["calibration"].get(variant):
                line = {"run": run.name, "variant": variant, "name": title}
                for side in ("clean", "shifted"):
                    figures = {"accuracy": results[side]["accuracy"], **results[side]["calibration"][variant]}
                    line |= {f"{name}_{side}": value for name, value in figures.items()}
                lines.append(line)
    return pd.DataFrame(lines)


def movement_table(run: BaseRun, key: str) -> pd.DataFrame:
    """For each estimator, where its shifted scores fall among the clean ones, and how well it finds the errors."""
    results = measured_sets(run)[key]
    lines = [
        {"estimator": estimator, "name": run.estimator_name(estimator), **moved}
        | {f"error_auroc_{side}": results[side]["error_auroc"][estimator] for side in ("clean", "shifted")}
        for estimator, moved in results["movement"].items()
    ]
    return pd.DataFrame(lines).sort_values("auroc", ascending=False, kind="stable", ignore_index=True)


def most_telling(rows: pd.DataFrame) -> pd.DataFrame:
    """Of the `shifted_rows` that changed, new errors come first, then the other errors, each surest first."""
    wrong = rows["prediction"] != rows["label"]
    order = pd.DataFrame({"new": wrong, "wrong": wrong, "confidence": rows["confidence"]})
    if "original" in rows:
        order = order.assign(new=wrong & (rows["original_prediction"] == rows["label"]))[
            rows["original"] != rows["text"]
        ]
    return rows.loc[order.sort_values(list(order), ascending=False, kind="stable").index]
