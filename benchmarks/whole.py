"""The whole default analysis, against a plain PyTorch and scikit-learn script that computes the same."""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import torch
import transformers
from scipy import optimize, special, stats
from sklearn import covariance, decomposition, linear_model, metrics, model_selection, neighbors, preprocessing

import secondguess
from benchmarks.plain import plain_pass
from benchmarks.results import Result, speed_up, timed
from secondguess.data.demo_data import DEMO_MODEL, demo_data
from secondguess.models.huggingface.hardware import has_fast_bf16

ROWS, PASSES, HEAD_PASSES, RESAMPLES = 1000, 10, 50, 1000
COMMAND_ROWS = 2000

Fitted = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From the rows to fit on and the rows to score."""


def measure(rows: int | None) -> Iterator[Result]:
    """Both sides load the model."""
    data = demo_data().sample(rows or ROWS, random_state=0).reset_index(drop=True)
    with tempfile.TemporaryDirectory() as folder:
        analyse = partial(secondguess.analyze, DEMO_MODEL, device="cpu", workspace=folder, progress=False)
        analyse(data[:200].assign(text=data["text"].str[:20]), mc_passes=2)  # Imports and compiled code.
        seconds, run = timed(lambda: analyse(data))
        baseline, theirs = timed(lambda: plain_analysis(data["text"].tolist(), run.rows))
    target = 12 if run.record.precision == "bf16" else 6
    yield speed_up(f"The whole analysis of {len(data):,} rows, in {run.record.precision}", baseline, seconds, target)
    gap = max(abs(theirs[key] - run.estimators[key]["e_aurc"]) for key in ("sr", "entropy", "md", "md_pp", "knn"))
    yield Result("Largest difference in e-AURC, where no draw decides", f"{gap:.0e}", "under 2e-03", gap < 2e-3)
    drawn = ("mc_smp", "mc_pv", "mc_bald")
    yield Result(
        "e-AURC of SMP, PV and BALD: ours; the plain script's",
        "; ".join(
            ", ".join(f"{x:.4f}" for x in side)
            for side in ([run.estimators[key]["e_aurc"] for key in drawn], map(theirs.get, drawn))
        ),
    )


def from_the_command_line() -> Iterator[Result]:
    """Ours starts Python and loads the model, and the plain pass does neither."""
    data = demo_data().sample(COMMAND_ROWS, random_state=0)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(DEMO_MODEL)
    tokenizer = transformers.AutoTokenizer.from_pretrained(DEMO_MODEL)
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in (("first", data[:300]), ("timed", data)):  # The first fills numba's cache.
            rows.to_csv(path := f"{folder}/{name}.csv", index=False)
            command = [
                sys.executable,
                "-m",
                "secondguess",
                "analyze",
                DEMO_MODEL,
                path,
                "--mc-passes=0",
                "--device=cpu",
            ]
            seconds, _ = timed(
                partial(subprocess.run, [*command, f"--workspace={folder}"], capture_output=True, check=True)
            )
    baseline, _ = timed(lambda: plain_pass(model, tokenizer, data["text"].tolist()))
    target = 3 if has_fast_bf16(torch.device("cpu")) else None
    yield speed_up(
        f"`analyze` on {COMMAND_ROWS:,} rows with no MC dropout, against one pass", baseline, seconds, target
    )


def plain_analysis(texts: list[str], rows: pd.DataFrame) -> dict[str, float]:
    """Every estimator's e-AURC. Its Combined is fitted once, where ours is also cross-fitted."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(DEMO_MODEL)
    tokenizer = transformers.AutoTokenizer.from_pretrained(DEMO_MODEL)
    logits, embeddings = (array.astype(float) for array in plain_pass(model, tokenizer, texts, embed=True))
    samples = special.softmax([plain_pass(model.train(), tokenizer, texts)[0] for _ in range(PASSES)], axis=-1)
    with torch.no_grad():
        hidden = model.pre_classifier(torch.tensor(embeddings).float()).relu()
        head = torch.stack([model.classifier(model.dropout(hidden)).softmax(-1) for _ in range(HEAD_PASSES)]).mean(0)

    labels, p = rows["label"].to_numpy(), special.softmax(logits, axis=1)
    known, test = (np.flatnonzero(rows["split"] == split) for split in ("calibration", "test"))
    wrong, entropy = p.argmax(axis=1) != labels, partial(stats.entropy, axis=-1)
    scores = {"sr": 1 - p.max(axis=1), "entropy": entropy(p), "tatu": entropy(head.numpy())}
    scores |= {"mc_smp": 1 - samples.mean(axis=0).max(axis=1), "mc_pv": samples.var(axis=0).mean(axis=1)}
    scores["mc_bald"] = entropy(samples.mean(axis=0)) - entropy(samples).mean(axis=0)
    for key, fitted in fitted_estimators(embeddings, p.argmax(axis=1), labels, known).items():
        scores[key] = fitted(known, np.arange(len(labels)))
        for inside, outside in model_selection.KFold(5).split(known):
            scores[key][known[outside]] = fitted(known[inside], known[outside])
    inputs = preprocessing.scale(
        np.column_stack([scores[k] for k in ("sr", "md_pp", "knn", "class_rate", "sue", "probe")])
    )
    scores["combined"] = linear_model.LogisticRegression().fit(inputs[known], wrong[known]).predict_proba(inputs)[:, 1]
    del scores["probe"]
    optimize.minimize_scalar(
        lambda t: metrics.log_loss(labels[known], special.softmax(logits[known] / t, axis=1)), bounds=(0.05, 20)
    )

    resamples = [test, *np.random.default_rng(0).choice(test, (RESAMPLES, len(test)))]
    found = {key: np.array([areas(values[r], wrong[r]) for r in resamples]) for key, values in scores.items()}
    for figures in found.values():
        np.percentile(np.column_stack([figures, figures - found["sr"]])[1:], [2.5, 97.5], axis=0)
    return {key: figures[0, 0] for key, figures in found.items()}


def fitted_estimators(
    embeddings: np.ndarray, predictions: np.ndarray, labels: np.ndarray, known: np.ndarray
) -> dict[str, Fitted]:
    unit, wrong = preprocessing.normalize(embeddings), predictions != labels
    teachers = known[: len(known) // 5]
    taught, penalty = unit[teachers[~wrong[teachers]]], 1.2 / np.sqrt(unit.shape[1])
    options = {"fit_algorithm": "cd", "positive_code": True, "max_iter": 50, "tol": 1e-4, "random_state": 0}
    with warnings.catch_warnings(action="ignore"):
        learner = decomposition.DictionaryLearning(min(256, 2 * len(taught) // 3), alpha=penalty, **options).fit(taught)
        codes = decomposition.sparse_encode(unit, learner.components_, alpha=penalty, positive=True)

    def mahalanobis(points: np.ndarray, fit: np.ndarray, rows: np.ndarray) -> np.ndarray:
        means = np.array([points[fit][labels[fit] == label].mean(axis=0) for label in (0, 1)])
        precision = covariance.LedoitWolf(assume_centered=True).fit(points[fit] - means[labels[fit]]).precision_
        return np.min(
            [((points[rows] - mean) @ precision * (points[rows] - mean)).sum(axis=1) for mean in means], axis=0
        )

    def sue(fit: np.ndarray, rows: np.ndarray) -> np.ndarray:
        counted = np.setdiff1d(fit, teachers)
        counts = np.stack([(codes[counted][wrong[counted] == outcome] > 0).sum(axis=0) for outcome in (True, False)], 1)
        overall = counts.sum(axis=0) / counts.sum()
        return -codes[rows] @ np.log((counts[:, 1] + overall[1]) / (counts.sum(axis=1) + 1) / overall[1])

    def knn(fit: np.ndarray, rows: np.ndarray) -> np.ndarray:
        nearest = neighbors.NearestNeighbors(n_neighbors=50, metric="cosine").fit(unit[fit]).kneighbors(unit[rows])[1]
        return (labels[fit][nearest] != predictions[rows, None]).mean(axis=1)

    def class_rate(fit: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.array([wrong[fit][predictions[fit] == label].mean() for label in (0, 1)])[predictions[rows]]

    def probe(fit: np.ndarray, rows: np.ndarray) -> np.ndarray:
        margins = linear_model.RidgeClassifier().fit(unit[fit], labels[fit]).decision_function(unit[rows])
        return margins * (1 - 2 * predictions[rows])

    distances = {"md": partial(mahalanobis, embeddings), "md_pp": partial(mahalanobis, unit)}
    return distances | {"sue": sue, "knn": knn, "class_rate": class_rate, "probe": probe}


def areas(scores: np.ndarray, wrong: np.ndarray) -> tuple[float, ...]:
    """e-AURC, AURC, AUGRC and AUROC. Tied rows share their mean error."""
    _, block, sizes = np.unique(scores, return_inverse=True, return_counts=True)
    errors, steps = np.cumsum(np.repeat(np.bincount(block, wrong) / sizes, sizes)), np.arange(1, len(wrong) + 1)
    aurc, oracle = (errors / steps).mean(), (np.cumsum(np.sort(wrong)) / steps).mean()
    return (
        aurc - oracle,
        aurc,
        np.trapezoid(np.append(0, errors)) / len(wrong) ** 2,
        metrics.roc_auc_score(wrong, scores),
    )
