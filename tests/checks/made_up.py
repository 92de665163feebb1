"""Imported runs of the support desk, which are wrong just where a test says."""

import numpy as np

import secondguess
from tests.diagnosis.shop import INTENTS, tickets

CLASSES = list(INTENTS)
ROWS = tickets(100)


def errors(chances, seed, rows=ROWS):
    return np.random.default_rng(seed).random(len(rows)) < chances


def imported(name, wrong, rows=ROWS, *, margins=4.6, classes=CLASSES, **options):
    """By default it is 90% sure of every row."""
    labels = rows["label"].map(classes.index).to_numpy()
    logits = np.eye(len(classes))[(labels + wrong) % len(classes)] * np.reshape(margins, (-1, 1))
    columns = {column: rows[column].to_numpy() for column in rows.columns.drop("label")}
    given = {"logits": logits, "labels": labels, "classes": classes, "name": name, "progress": False}
    return secondguess.import_(**given | columns | options)


def kinds(lines):
    return [(line.kind, line.name) for line in lines]
