"""A model's outputs in the form that estimators read, whether they are fresh or stored."""

from dataclasses import replace

import numpy as np

from secondguess.estimators import Outputs
from secondguess.task import Task


def own_variant(head: dict[str, np.ndarray]) -> np.ndarray | None:
    """Those that the model's triplet gives."""
    return head.get("tatu", head.get("head_dropout"))


def as_decided(outputs: Outputs, task: Task, head_temperature: float) -> Outputs:
    """What estimators read: under a decision threshold, a row is least certain at that threshold."""
    samples, head = outputs.dropout_logits, outputs.head_probabilities
    predictions = task.predict(outputs.logits) if samples is not None or head is not None else None
    return replace(
        outputs,
        logits=task.thresholded_logits(outputs.logits),
        dropout_logits=None if samples is None else task.thresholded_logits(samples, predictions),
        head_probabilities=None
        if head is None
        else task.thresholded_probabilities(head, head_temperature, predictions),
    )
