"""What a run's calibration rows make familiar, and how novel each of its rows is by that measure."""

import warnings
from typing import NamedTuple, Self

import numpy as np
from scipy.cluster.vq import kmeans2

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.refitting import task_in
from secondguess.analysis.text_stages import OUT_OF_SCOPE, TEXT_INPUTS, stored_texts
from secondguess.arrays import in_pieces, unit_rows
from secondguess.caching import cached
from secondguess.data.splits import in_use
from secondguess.errors import NotEnoughDataError
from secondguess.estimators.base import Outputs, with_prefix
from secondguess.estimators.novelty import NoveltyDetector
from secondguess.store.stages import StageResult, StageSpec, StageStore

FAMILIARITY = "familiarity"
MOST_TOPICS, ROWS_PER_TOPIC = 24, 40
PRIOR_ROWS = 50


class Guard(NamedTuple):
    """It needs no labels: it says how novel a text is, and which of the known topics it is nearest to."""

    detector: NoveltyDetector
    topic_centres: np.ndarray

    def topics(self, outputs: Outputs) -> np.ndarray:
        if (points := _points(outputs)) is None:
            return np.zeros(len(outputs), dtype=np.int16)
        half_squares = (self.topic_centres**2).sum(axis=1) / 2
        nearest = (
            (unit_rows(piece.astype(float)) @ self.topic_centres.T - half_squares) for piece in in_pieces(points)
        )
        return np.concatenate([closeness.argmax(axis=1) for closeness in nearest], dtype=np.int16)

    def saved(self) -> dict[str, np.ndarray]:
        return self.detector.saved() | {"topic_centres": self.topic_centres}

    @classmethod
    def restore(cls, arrays: dict[str, np.ndarray]) -> Self:
        return cls(NoveltyDetector.restore(arrays), arrays["topic_centres"])


class Familiarity(NamedTuple):
    """The arrays have a line for each of a run's rows, and then for each that is out of scope."""

    guard: Guard
    novelty: np.ndarray
    topics: np.ndarray


def familiarity_spec(store: StageStore) -> StageSpec:
    sources = (store[name] for name in ("rows", "outputs", OUT_OF_SCOPE, TEXT_INPUTS) if name in store)
    return StageSpec(FAMILIARITY, 3, {}, tuple(sources))


def can_have_guard(run: BaseRun) -> bool:
    """Whoever applies a threshold to imported outputs has no guard to go with it."""
    return run.has("model") and run.has("labels")


@cached()
def familiarity_of(run: BaseRun) -> Familiarity | None:
    """For a run that has not stored it, it is worked out anew."""
    if not can_have_guard(run):
        return None
    if stage := run.store().get(FAMILIARITY):
        arrays = {name.removesuffix(".npy"): stage.array(name.removesuffix(".npy")) for name in stage.record.files}
    else:
        arrays = measure_familiarity(run).arrays
    guard = {name: np.array(array) for name, array in with_prefix(arrays, "guard__").items()}
    return Familiarity(Guard.restore(guard), np.array(arrays["novelty"]), np.array(arrays["topics"])) if guard else None


def measure_familiarity(run: BaseRun) -> StageResult:
    store, known = run.store(), np.flatnonzero(in_use(run.rows, "calibration"))
    files = [_outputs(store, "rows", "outputs")] + [_outputs(store, name, name) for name in {OUT_OF_SCOPE} & set(store)]
    labels, groups = run.task.first_classes(run.rows["label"])[known], run.rows["group"].to_numpy()[known]
    try:
        detector, held_out = NoveltyDetector.fit(
            calibration := files[0].take(known), labels, groups, seed=run.record.seed
        )
    except NotEnoughDataError:
        return StageResult()
    guard = Guard(detector, _topic_centres(calibration))
    novelty = np.concatenate([detector(outputs).scores for outputs in files])
    # The folds learn from fewer rows, and so find every text a little more novel. The dev rows show by how much.
    gaps = novelty[np.flatnonzero(in_use(run.rows, "dev"))] - held_out.scores.mean()
    novelty[known] = held_out.scores + gaps.sum() / (len(gaps) + PRIOR_ROWS)
    arrays = {"novelty": novelty, "topics": np.concatenate(list(map(guard.topics, files)))}
    return StageResult(arrays=arrays | {f"guard__{name}": array for name, array in guard.saved().items()})


def _outputs(store: StageStore, texts_in: str, outputs_in: str) -> Outputs:
    stage = store[outputs_in]
    texts, sentences = stored_texts(store, texts_in)
    embeddings = stage.array("embeddings") if stage.has_array("embeddings") else None
    return Outputs(
        task_in(store).thresholded_logits(stage.array("logits")), embeddings, texts=texts, sentences=sentences
    )


def _points(outputs: Outputs) -> np.ndarray | None:
    return outputs.embeddings if outputs.sentences is None else outputs.sentences


def _topic_centres(outputs: Outputs) -> np.ndarray:
    if (points := _points(outputs)) is None:
        return np.zeros((1, 0))
    topics = int(np.clip(len(points) // ROWS_PER_TOPIC, 1, MOST_TOPICS))
    with warnings.catch_warnings(action="ignore"):  # A topic that is left empty does no harm.
        return kmeans2(unit_rows(points.astype(float)), topics, minit="points", seed=0)[0]
