"""Dividing rows into calibration, dev and test."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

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
    keys = (
        " ".join(text.casefold().split()) + "\n" + " ".join(pair.casefold().split())
        for text, pair in zip(texts, pairs, strict=True)
    )
    return pd.factorize(pd.Series(list(keys), dtype=object))[0]


def link_groups(text_ids: np.ndarray, group_values: pd.Series) -> np.ndarray:
    """Number the sets of rows that are linked by an equal text or by an equal, non-empty group value."""
    grouped = (group_values != "").to_numpy()
    texts = int(text_ids.max()) + 1
    values = texts + pd.factorize(group_values[grouped])[0]
    nodes = texts + len(values)
    links = coo_array((np.ones(len(values)), (text_ids[grouped], values)), shape=(nodes, nodes))
    return pd.factorize(connected_components(links, directed=False)[1][text_ids])[0]


def draw_splits(labels: np.ndarray, groups: np.ndarray, *, seed: int) -> np.ndarray:
    """Each row's split: 40% calibration (at most 8,000), 10% dev (at most 1,000) and the rest test.

    Groups are dealt out class by class, in random order, each to the split that is furthest behind its
    share. So every class is divided in the same proportions, and a class of one row needs no special case.
    """
    _, first_row, group_of_row, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(labels[first_row][order], kind="stable")]
    shares = [min(share, cap / len(labels)) for share, cap in zip(SHARES, CAPS, strict=True)]
    shares.append(1 - sum(shares))
    caps = (*CAPS, len(labels))

    dealt, seen = [0, 0, 0], 0
    split_of_group = np.empty(len(sizes), dtype=np.int64)
    for group, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        seen += size
        with_room = [split for split in range(3) if dealt[split] + size <= caps[split]]
        split_of_group[group] = chosen = max(with_room, key=lambda split: shares[split] * seen - dealt[split])
        dealt[chosen] += size
    return np.array(SPLITS)[split_of_group[group_of_row]]
