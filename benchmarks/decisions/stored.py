"""A task's model outputs, from its file or from a run."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

import secondguess
from secondguess.estimators import Outputs

SAMPLED = ("mc_smp", "mc_pv", "mc_bald", "tatu")
"""These need the model, so their scores are kept beside its outputs."""


class Stored(NamedTuple):
    outputs: Outputs
    labels: np.ndarray
    groups: np.ndarray
    split: np.ndarray
    sampled: dict[str, np.ndarray]

    @property
    def wrong(self) -> np.ndarray:
        return self.outputs.logits.argmax(axis=1) != self.labels

    def rows(self, split: str) -> np.ndarray:
        return np.flatnonzero(self.split == split)


def from_file(path: Path, prefix: str = "") -> Stored:
    arrays = np.load(path)
    outputs = Outputs(arrays[f"{prefix}logits"], arrays[f"{prefix}embeddings"].astype(np.float32))
    sampled = {key: arrays[prefix + key] for key in SAMPLED}
    return Stored(outputs, arrays["labels"], arrays["groups"], arrays["split"], sampled)


def from_run(run: secondguess.Run) -> Stored:
    labels, groups, split = (run.rows[name].to_numpy() for name in ("label", "group", "split"))
    sampled = {key: run.scores[key].to_numpy() for key in SAMPLED if key in run.scores}
    return Stored(Outputs(run.logits, np.array(run.embeddings)), labels, groups, split, sampled)
