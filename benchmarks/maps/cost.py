"""The time of a pass with the distilled map against a plain one, and of soft deletion against occlusion."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.maps.tasks import Task, predictions, prepare
from benchmarks.results import Result, timed
from secondguess.saliency.methods import find_method

PASSES = {"sst2": 300, "qqp": 800, "medical_abstracts": 150}
WORDS, LONG_TEXTS, REPEATS = 200, 5, 5


def measure(data: Path, work: Path) -> Iterator[Result]:
    for name, rows in PASSES.items():
        task = prepare(data, work, name)
        pairs = [[timed(partial(_pass, task, rows, maps=maps))[0] for maps in (False, True)] for _ in range(REPEATS)]
        ratio = np.median([with_map / plain for plain, with_map in pairs])
        yield Result(
            f"A pass with the distilled map against one without, {name}", f"{ratio:.2f}x", "1.15x", ratio <= 1.15
        )
    words = task.teachers["text"].str.split()
    long = task.teachers.assign(text=words.str[:WORDS].str.join(" "))[words.str.len() >= WORDS].head(LONG_TEXTS)
    batch, seconds = task.encode(long), {}
    for key in ("occlusion", "soft_deletion"):
        (method := find_method(key)).prepare()
        seconds[key], _ = timed(partial(method.attribute_all, batch, predictions(batch), lambda share: None))
    share = seconds["soft_deletion"] / seconds["occlusion"]
    yield Result(f"Soft deletion's time against occlusion's, on {WORDS} words", f"{share:.2f}x", "0.2x", share <= 0.2)


def _pass(task: Task, rows: int, *, maps: bool) -> None:
    task.encode(task.teachers.head(rows), words=maps).predict(word_head=task.head if maps else None)
