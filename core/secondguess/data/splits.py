"""Dividing rows into calibration, dev and test."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from secondguess.words import plain_form

SPLITS = ("calibration", "dev", "test")
SHARES = (0.4, 0.1)
CAPS = (8000, 1000)
SPLIT_NAMES = {
    **dict.fromkeys(("calibration", "calib", "cal", "train", "training"), "calibration"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def number_texts(texts: pd.Series, pairs: pd.Series) -> np.ndarray:
    """One number for each distinct text and pair, where case and spacing do not count."""
    keys = [plain_form(text, pair) for text, pair in zip(texts, pairs, strict=True)]
    return pd.factorize(pd.Series(keys, dtype=object))[0]


def link_groups(text_ids: np.ndarray, group_values: pd.Series) -> np.ndarray:
    """Number the sets of rows that are linked by an equal text or by an equal, non-empty group value."""
    grouped = (group_values != "").to_numpy()
    texts = int(text_ids.max()) + 1
    values = texts + pd.factorize(group_values[grouped])[0]
    nodes = texts + len(values)
    links = coo_array((np.ones(len(values)), (text_ids[grouped], values)), shape=(nodes, nodes))
    return pd.factorize(connected_components(links, directed=False)[1][text_ids])[0]


def draw_splits(labels: np.ndarray, groups: np.ndarray, *, seed: int) -> np.ndarray:
    """Each row's split: 40% calibration (at most 8,000), 10% dev (at most 1,000) and the rest test."""
    return np.array(SPLITS)[deal_groups(labels, groups, SHARES, CAPS, seed=seed)]


def deal_groups(
    labels: np.ndarray, groups: np.ndarray, shares: Sequence[float], caps: Sequence[int], *, seed: int
) -> np.ndarray:
    """Each row's part. The parts get their `shares`, up to their `caps`, and one more part gets the rest.

    Groups are dealt out class by class, in random order, each to the part that is furthest behind its
    share. So every class is divided in the same proportions, and a class of one row needs no special case.
    """
    _, first_row, group_of_row, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(labels[first_row][order], kind="stable")]
    shares = [min(share, cap / len(labels)) for share, cap in zip(shares, caps, strict=True)]
    shares.append(1 - sum(shares))
    caps = (*caps, len(labels))

    dealt, seen = [0] * len(shares), 0
    part_of_group = np.empty(len(sizes), dtype=np.int64)
    for group, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        seen += size
        with_room = [part for part, cap in enumerate(caps) if dealt[part] + size <= cap]
        part_of_group[group] = chosen = max(with_room, key=lambda part: shares[part] * seen - dealt[part])
        dealt[chosen] += size
    return part_of_group[group_of_row]
