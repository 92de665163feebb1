"""Planted causes: whether each is named, whether the audit finds wrong labels, and what the actions win back."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

import secondguess
from benchmarks.problems.encoding import embeddings_of
from benchmarks.problems.planting import CAUSES, DATA_SETS, Planted, plant, topics_of
from benchmarks.problems.topics import by_data_set
from benchmarks.results import Result
from secondguess.diagnosis.phrases import without_phrase
from secondguess.estimators import Outputs
from secondguess.options import DEFAULT_ENCODER

ROWS_READ = 3
"""For each planted wrong label."""


class Bag(secondguess.Predictor):
    """TF-IDF and a logistic regression, which trains in a moment and shares nothing with the encoder."""

    name = "TF-IDF"

    def __init__(self, rows: pd.DataFrame) -> None:
        self.pipeline = make_pipeline(TfidfVectorizer(binary=True), LogisticRegression(C=20, max_iter=300))
        self.classes, self.fingerprint = list(self.pipeline.fit(rows["text"], rows["label"]).classes_), uuid4().hex

    def predict(self, texts: list[str], pairs: list[str] | None = None) -> Outputs:
        return Outputs(self.pipeline.predict_log_proba(texts))


def measure(data: Path, seeds: range, work: Path, *, peers: bool) -> Iterator[Result]:
    lines = []
    for name, cause, seed in product(DATA_SETS, CAUSES, seeds):
        planted = plant(topics_of(data, name, whole=True), cause, seed)
        for encoder in (DEFAULT_ENCODER, "none"):
            trial = _trial(planted, cause, encoder, work / uuid4().hex, peers=peers and encoder != "none")
            lines.append({"data": name, "cause": cause, "seed": seed, "encoder": encoder} | trial)
    (table := pd.DataFrame(lines).set_index("data")).to_csv(work / "causes.csv")
    for encoder, trials in table.groupby("encoder", sort=False):
        title, is_judged = ("from words alone", False) if encoder == "none" else ("with the encoder", True)
        named, audited = trials["named"] == trials["cause"], trials["audited"].dropna()
        each = ", ".join(
            f"{cause} {share:.0%}" for cause, share in named.groupby(trials["cause"].to_numpy()).mean().items()
        )
        wrongly = (~named & ~trials["named"].isin(["unknown", "not found"])).mean()
        removed = trials["removed"].sum() / trials["added"].sum()
        for name, measured, share, target in (
            ("Causes named rightly", f"{by_data_set(named)}; {each}; named wrongly {wrongly:.0%}", named.mean(), 0.8),
            (f"Wrong labels among the first {ROWS_READ} rows for each", by_data_set(audited), audited.mean(), 0.9),
            ("Added errors that the actions remove", f"{removed:.0%} of {trials['added'].sum():,.0f}", removed, 0.7),
        ):
            yield Result(f"{name}, {title}", measured, *((f"{target:.0%}", share >= target) if is_judged else ()))
    if peers:
        yield Result("The same wrong labels, by cleanlab on the encoder", by_data_set(table["cleanlab"].dropna()))


def _trial(planted: Planted, cause: str, encoder: str, workspace: Path, *, peers: bool) -> dict:
    training, analysed, columns = planted.training, planted.analysed, ["text", "label"]
    options = {"reference": training[columns], "encoder": encoder, "workspace": workspace, "progress": False}
    run = secondguess.analyze(model := Bag(training), analysed[columns], **options)
    wrong, touched = run.rows["wrong"], analysed["touches"]
    # The problem that has most of the errors on the touched rows, if it is mostly made of them.
    shares = {one: (wrong & touched)[one.members].sum() for one in run.problems}
    best = max((one for one in shares if 2 * shares[one] > one.errors), key=shares.get, default=None)
    found: dict = {"named": best.cause["kind"] if best else "not found", "problem": best and best.name}
    if cause == "training_labels":
        is_wrong = (training["label"] != training["truth"]).to_numpy()
        found["audited"] = _recall(secondguess.audit(run).ranking()["row"].to_numpy(), is_wrong)
        found |= {"cleanlab": _recall(_cleanlab_order(training), is_wrong)} if peers else {}
    if cause != "test_labels":  # That fault adds no error to the model.
        test = analysed[run.is_test]
        models = Bag(planted.clean_training), model, Bag(_after_actions(run, planted))
        clean, before, after = ((one.pipeline.predict(test["text"]) != test["truth"]).sum() for one in models)
        found |= {"added": before - clean, "removed": before - after}
    return found


def _after_actions(run: secondguess.Run, planted: Planted) -> pd.DataFrame:
    """The training rows once every problem's action has been followed to the letter."""
    causes = {one.id: one.cause for one in run.problems}
    relabelled = [key for key, cause in causes.items() if cause["kind"] == "training_labels"]
    rows, added = secondguess.audit(run, accept=relabelled).to_frame()[["text", "label"]], []
    for key, cause in causes.items():
        if cause["kind"] == "shortcut":
            rows["text"] = [without_phrase(cause["phrase"], text) for text in rows["text"]]
        elif cause["kind"] == "scarce":
            offered = planted.spare[planted.spare["label"] == cause["label"]] if "label" in cause else planted.spare
            if len(offered):
                wanted = embeddings_of(run.problems[key].typical_errors["text"].tolist()).mean(axis=0)
                order = np.argsort(-embeddings_of(offered["text"].tolist()) @ wanted)
                added.append(
                    (offered if "class_rows" in cause["evidence"] else offered.iloc[order]).head(
                        round(cause["evidence"]["to_add"])
                    )
                )
    return pd.concat([rows, *added])


def _recall(order: np.ndarray, is_wrong: np.ndarray) -> float:
    return is_wrong[order[: ROWS_READ * is_wrong.sum()]].sum() / is_wrong.sum()


def _cleanlab_order(training: pd.DataFrame) -> np.ndarray:
    from cleanlab.rank import get_label_quality_scores

    labels, points = pd.factorize(training["label"])[0], embeddings_of(training["text"].tolist())
    probabilities = cross_val_predict(LogisticRegression(C=10, max_iter=300), points, labels, method="predict_proba")
    return np.argsort(get_label_quality_scores(labels, probabilities))
