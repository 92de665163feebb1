"""Dividing rows into calibration, dev and test."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from secondguess.words import plain_form

SPLITS = ("calibration", "dev", "test")
SHARES = (0.4, 0.1)
CAPS = {"calibration": 8000, "dev": 1000}
CLASS_QUOTA = 20
SPLIT_NAMES = {
    **dict.fromkeys(("calibration", "calib", "cal", "train", "training"), "calibration"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def plain_forms(texts: pd.Series, pairs: pd.Series) -> pd.Series:
    forms = [plain_form(text, pair) for text, pair in zip(texts.tolist(), pairs.tolist(), strict=True)]
    return pd.Series(forms, texts.index, dtype=object)


def number_texts(texts: pd.Series, pairs: pd.Series) -> np.ndarray:
    """One number for each distinct text and pair, where case and spacing do not count."""
    return pd.factorize(plain_forms(texts, pairs))[0]


def link(*numberings: np.ndarray) -> np.ndarray:
    """Number the sets of rows that are linked by an equal number in any of the numberings."""
    starts = np.cumsum([0, *(int(numbers.max()) + 1 for numbers in numberings)])
    nodes = np.concatenate([start + numbers for start, numbers in zip(starts, numberings, strict=False)])
    links = coo_array((np.ones(len(nodes)), (np.tile(numberings[0], len(numberings)), nodes)), shape=(starts[-1],) * 2)
    return pd.factorize(connected_components(links, directed=False)[1][numberings[0]])[0]


def link_groups(text_ids: np.ndarray, group_values: pd.Series) -> np.ndarray:
    """Number the sets of rows that are linked by an equal text or by an equal, non-empty group value."""
    return link(text_ids, np.where(group_values == "", text_ids, len(text_ids) + pd.factorize(group_values)[0]))


def hash_groups(keys: pd.Series, groups: np.ndarray, *, salt: str) -> np.ndarray:
    """A position from 0 to 1 for each row, which depends only on the salt and on the keys in the row's group."""
    numbers, distinct = pd.factorize(keys)
    digests = b"".join(hashlib.sha256(f"{salt} {key}".encode(errors="replace")).digest()[:16] for key in distinct)
    ranks, positions = np.frombuffer(digests, ">u8").reshape(-1, 2)[numbers].astype(np.uint64).T
    # One half of the digest picks the key that speaks for a group. Its other half is then still uniform.
    speakers = pd.Series(ranks).groupby(groups).transform("idxmin").to_numpy()
    return positions[speakers] / 2.0**64


def splits_of(positions: np.ndarray) -> np.ndarray:
    """40% calibration, 10% dev and the rest test."""
    return np.array(SPLITS)[np.searchsorted(np.cumsum(SHARES), positions, side="right")]


def within_cap(positions: np.ndarray, labels: np.ndarray, cap: int) -> np.ndarray:
    """Which rows are used: the first few of each class, so that no rare one is lost, and then the first of all."""
    quota = min(CLASS_QUOTA, cap // (4 * max(len(np.unique(labels)), 1)))
    turns = pd.Series(positions).groupby(labels).rank(method="first").to_numpy()
    used = np.zeros(len(positions), dtype=bool)
    used[np.lexsort((positions, turns > quota))[:cap]] = True
    return used


def in_use(rows: pd.DataFrame, split: str) -> np.ndarray:
    """Which of a run's rows are in the split and not spare. Runs before format 5 have no spare rows."""
    return (rows["split"] == split).to_numpy() & ~np.asarray(rows.get("spare", False))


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
