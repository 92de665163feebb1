"""Each cheap map's comprehensiveness over random words', as a share of occlusion's, and its plausibility."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.maps.tasks import TASKS, Task, predictions, prepare
from benchmarks.results import Result
from secondguess import metrics
from secondguess.data.rationales import marked_words, parse_rationale
from secondguess.metrics.faithfulness import top_words
from secondguess.models.batch import Batch
from secondguess.saliency.methods import METHODS, find_method
from secondguess.saliency.variants import NOTHING

TARGETS = {"attention": None, "distilled": 0.9, "soft_deletion": 1.0}
Maps = dict[str, list[np.ndarray]]


def measure(data: Path, work: Path) -> Iterator[Result]:
    lines = []
    for name in TASKS:
        task = prepare(data, work, name)
        batch = task.encode(task.measured)
        targets = predictions(batch)
        maps = {
            key: [one.scores for one in find_method(key, head=task.head).attribute_all(batch, targets, lambda _: None)]
            for key in (*TARGETS, "occlusion", "random")
        }
        for test in ("deleted", "masked"):
            falls = {key: _fall(batch, scores, targets, mask=test == "masked") for key, scores in maps.items()}
            shares = {key: (falls[key] - falls["random"]) / (falls["occlusion"] - falls["random"]) for key in TARGETS}
            lines.append({"test": test} | shares)
            told = ", ".join(f"{METHODS[key].name} {share:.0%}" for key, share in shares.items())
            yield Result(f"{name}, words {test}", told)
        if "rationale" in task.measured:
            yield _plausibility(name, task, batch, targets, maps)
    for test, means in pd.DataFrame(lines).groupby("test").mean().iterrows():
        for key, target in TARGETS.items():
            goal = (f"{target:.0%}", means[key] >= target) if target and test == "deleted" else ()
            yield Result(f"{METHODS[key].name}, words {test}, on average", f"{means[key]:.0%}", *goal)


def _fall(batch: Batch, scores: list[np.ndarray], targets: np.ndarray, *, mask: bool) -> float:
    variants = [(text, words) for text, own in enumerate(scores) for words in (NOTHING, *top_words(own))]
    shares = batch.probabilities(batch.logits_without(variants, mask=mask))
    of_target = shares.reshape(len(scores), -1, shares.shape[1])[np.arange(len(scores)), :, targets]
    return float(metrics.comprehensiveness(of_target[:, 0], of_target[:, 1:]).mean())


def _plausibility(name: str, task: Task, batch: Batch, targets: np.ndarray, maps: Maps) -> Result:
    """A rationale is the reason for the label, so only the rows that the model gets right count."""
    found = []
    for text, row in enumerate(task.measured.iloc[batch.first_rows].itertuples()):
        if (spans := parse_rationale(row.rationale, row.text)) and task.model.classes[targets[text]] == row.label:
            marked = marked_words(spans, batch.spans[text][:, 1:])
            found.append({key: metrics.plausibility(scores[text], marked) for key, scores in maps.items()})
    told = ", ".join(f"{METHODS[key].name} {mean:.2f}" for key, mean in pd.DataFrame(found).mean().items())
    return Result(f"{name}, plausibility on {len(found)} rows", told)
