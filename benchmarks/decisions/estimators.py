"""Every estimator's e-AURC over SR's, with all labelled rows and with 500, and out-of-scope detection."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.decisions.stored import SAMPLED, Stored
from benchmarks.decisions.tasks import draw_splits
from benchmarks.results import Result
from secondguess import NotEnoughDataError
from secondguess.analysis.recommendation import recommend
from secondguess.estimators import ESTIMATORS, Combined, Estimator, SoftmaxResponse, estimator_name
from secondguess.metrics import e_aurc, selective_metrics

FEW_ROWS, FEW_SPLITS = 500, 20


def fitted(task: Stored) -> dict[str, Estimator]:
    rows, found = task.rows("calibration"), {}
    for key in (key for key in ESTIMATORS if key not in SAMPLED):
        with suppress(NotEnoughDataError):
            found[key] = ESTIMATORS[key]().fit(task.outputs.take(rows), task.labels[rows], task.groups[rows])
    return found


def all_scores(estimators: dict[str, Estimator], task: Stored) -> dict[str, np.ndarray]:
    scores = {key: estimator.score(task.outputs) for key, estimator in estimators.items()} | task.sampled
    return {key: scores[key] for key in ESTIMATORS if key in scores}


def compare(tasks: dict[str, Stored]) -> Iterator[pd.DataFrame | Result]:
    ratios, facts = {}, {}
    for name, task in tasks.items():
        scores, dev, test = all_scores(fitted(task), task), task.rows("dev"), task.rows("test")
        areas = {key: e_aurc(values[test], task.wrong[test]) for key, values in scores.items()}
        chosen = recommend({key: values[dev] for key, values in scores.items()}, task.wrong[dev]).estimator
        ratios[name] = {estimator_name(key): area / areas["sr"] for key, area in areas.items() if key != "sr"}
        ratios[name]["The recommended one"] = areas[chosen] / areas["sr"]
        lead = selective_metrics(
            scores["combined"][test], task.wrong[test], groups=task.groups[test], baseline=scores["sr"][test]
        )["e_aurc_difference_interval"]
        few = with_few_rows(task)
        facts[name] = {
            "Test rows": f"{len(test):,}",
            "Accuracy": f"{1 - task.wrong[test].mean():.1%}",
            "SR's e-AURC ×100": f"{100 * areas['sr']:.2f}",
            "Combined less SR, 95%": f"{100 * lead[0]:.2f} to {100 * lead[1]:.2f}",
            "Recommended": estimator_name(chosen),
            "500 rows": f"{few[0]:.2f}",
            "500 rows, on all test rows": f"{few[1]:.2f}",
        }
    table = pd.DataFrame(ratios)
    table = table.assign(**{"Geometric mean": np.exp(np.log(table).mean(axis=1)), "Median": table.median(axis=1)})
    yield table.map("{:.2f}".format).rename_axis("e-AURC over SR's")
    yield pd.DataFrame(facts).T.rename_axis("Task")

    mean, median = table.loc["Combined", ["Geometric mean", "Median"]]
    singles = table["Geometric mean"].drop(["Combined", "The recommended one"])
    worst = max(float(line[key]) for line in facts.values() for key in line if key.startswith("500"))
    yield Result("Combined over SR, geometric mean", f"{mean:.3f}", "0.80", mean <= 0.8)
    yield Result("Combined over SR, median", f"{median:.3f}", "0.90", median <= 0.9)
    yield Result(
        "The best single estimator", f"{singles.min():.3f} ({singles.idxmin()})", "worse", singles.min() >= mean
    )
    yield Result("With 500 rows, the worst task", f"{worst:.2f}", "1.1", worst <= 1.1)


def with_few_rows(task: Stored) -> tuple[float, float]:
    """Combined's mean e-AURC over SR's: on each draw's own test split, and on all the task's test rows."""
    pool, test, baseline = (
        np.flatnonzero(task.split != "test"),
        task.rows("test"),
        SoftmaxResponse().score(task.outputs),
    )
    areas = []
    for seed in range(FEW_SPLITS):
        turns = np.random.default_rng(seed).permutation(task.groups.max() + 1)[task.groups[pool]]
        rows = pool[np.argsort(turns, kind="stable")[:FEW_ROWS]]
        split = draw_splits(task.labels[rows], task.groups[rows], seed=seed)
        known = rows[split == "calibration"]
        scores = (
            Combined(seed=seed)
            .fit(task.outputs.take(known), task.labels[known], task.groups[known])
            .score(task.outputs)
        )
        parts = rows[split == "test"], test
        areas.append([[e_aurc(values[part], task.wrong[part]) for values in (scores, baseline)] for part in parts])
    own, whole = np.mean(areas, axis=0)
    return own[0] / own[1], whole[0] / whole[1]


def out_of_scope(known: Stored, unknown: Stored) -> pd.DataFrame:
    """No estimator has seen a query that is out of scope."""
    estimators, test, lines = fitted(known), known.rows("test"), {}
    inside, outside = all_scores(estimators, known), all_scores(estimators, unknown)
    for key, values in outside.items():
        auroc = roc_auc_score(np.arange(len(test) + len(values)) >= len(test), np.append(inside[key][test], values))
        caught = (values > np.quantile(inside[key][test], 0.95)).mean()
        lines[estimator_name(key)] = {"AUROC": f"{auroc:.3f}", "Caught at 5% of in-scope deferred": f"{caught:.1%}"}
    return pd.DataFrame(lines).T.sort_values("AUROC", ascending=False).rename_axis("Estimator")
