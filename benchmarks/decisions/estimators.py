"""Every estimator's e-AURC over SR's, with all labelled rows and with 500."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import secondguess
from benchmarks.decisions.stored import Stored, from_run
from benchmarks.decisions.tasks import draw_splits, load_task
from benchmarks.problems.encoding import embeddings_of
from benchmarks.results import Result
from secondguess.analysis import scoring
from secondguess.analysis.recommendation import recommend
from secondguess.analysis.terms import whole_texts
from secondguess.estimators import Combined, Outputs, SoftmaxResponse
from secondguess.estimators.base import Examples
from secondguess.estimators.second_opinion import MAX_TEACHERS
from secondguess.metrics import e_aurc
from secondguess.models.predictor import ON_CPU

FEW_ROWS, FEW_SPLITS = 500, 10
RECOMMENDED, TAUGHT = "Recommended", "Recommended, with the training rows"


def compare(runs: dict[str, secondguess.Run], data: Path) -> Iterator[pd.DataFrame | Result]:
    ratios, facts = {}, {}
    for name, run in runs.items():
        task, areas = from_run(run), {key: found["e_aurc"] for key, found in run.estimators.items()}
        line = {run.estimator_name(key): area for key, area in areas.items() if key != "sr"}
        line["Combined without the texts"] = _area(task, replace(task.outputs, texts=None, sentences=None))[0]
        line["Combined without the encoder"] = _area(task, replace(task.outputs, sentences=None))[0]
        line[RECOMMENDED] = areas[run.recommendation.estimator]
        line[TAUGHT] = line[RECOMMENDED] if name == "demo" else _taught(run, task, load_task(data, name).training)
        ratios[name], few = {key: area / areas["sr"] for key, area in line.items()}, with_few_rows(task)
        facts[name] = {
            "Test rows": f"{run.split_sizes['test']:,}",
            "Accuracy": f"{run.evaluation['accuracy']:.1%}",
            "SR's e-AURC ×100": f"{100 * areas['sr']:.2f}",
            "Recommended": run.estimator_name(run.recommendation.estimator),
            "Combined with 500 rows": f"{few:.2f}",
        }
    table = pd.DataFrame(ratios)
    means = np.exp(np.log(table).mean(axis=1))
    yield table.assign(**{"Geometric mean": means}).map("{:.2f}".format).rename_axis("e-AURC over SR's")
    yield pd.DataFrame(facts).T.rename_axis("Task")
    for key in (RECOMMENDED, TAUGHT):
        yield Result(f"{key}, geometric mean", f"{means[key]:.3f}", "0.65", means[key] <= 0.65)
        yield Result(f"{key}, worst task", f"{table.loc[key].max():.3f}", "1.0", table.loc[key].max() <= 1)
    worst = max(float(line["Combined with 500 rows"]) for line in facts.values())
    yield Result("With 500 rows, the worst task", f"{worst:.2f}", "1.1", worst <= 1.1)


def _area(task: Stored, outputs: Outputs, examples: Examples | None = None) -> tuple[float, np.ndarray]:
    """Combined's e-AURC on the test rows, and all its scores, as a run computes them."""
    truth = scoring.Truth(task.labels, task.groups, task.rows("calibration"), test := task.rows("test"))
    scores = scoring.score(Combined().with_examples(examples), outputs, truth, None, ON_CPU, 0, {}).arrays["scores"]
    return e_aurc(scores[test], task.wrong[test]), scores


def _taught(run: secondguess.Run, task: Stored, training: pd.DataFrame) -> float:
    """The e-AURC of what is recommended when Combined has the training rows. This spares the model's pass over them."""
    training = training.sample(min(len(training), MAX_TEACHERS), random_state=0)
    texts = whole_texts(training.assign(text_pair=training.get("text_pair", "")))
    examples = Examples(
        np.array(texts, dtype=object), embeddings_of(texts), training["label"].map(run.classes.index).to_numpy()
    )
    scores = run.scores.assign(combined=_area(task, task.outputs, examples)[1])
    known, test = task.split != "test", task.rows("test")
    chosen = recommend(
        {key: scores[key].to_numpy()[known] for key in scores},
        task.wrong[known],
        task.groups[known],
        task.split[known] == "dev",
    )
    return e_aurc(scores[chosen.estimator].to_numpy()[test], task.wrong[test])


def with_few_rows(task: Stored) -> float:
    """Combined's mean e-AURC over SR's on the task's test rows, when only 500 other rows are analysed."""
    pool, test, areas = np.flatnonzero(task.split != "test"), task.rows("test"), []
    for seed in range(FEW_SPLITS):
        turns = np.random.default_rng(seed).permutation(task.groups.max() + 1)[task.groups[pool]]
        rows = pool[np.argsort(turns, kind="stable")[:FEW_ROWS]]
        known = rows[draw_splits(task.labels[rows], task.groups[rows], seed=seed) == "calibration"]
        fitted = Combined(seed=seed).fit(task.outputs.take(known), task.labels[known], task.groups[known])
        areas.append(e_aurc(fitted.score(task.outputs.take(test)), task.wrong[test]))
    return np.mean(areas) / e_aurc(SoftmaxResponse().score(task.outputs.take(test)), task.wrong[test])
