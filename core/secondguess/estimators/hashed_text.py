"""Texts as the hashes of their terms or letters, so that what is fitted on them can be stored without them."""

import re
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from secondguess.words import terms_in

MOST_CHARACTERS, MOST_LETTERS = 1500, 400


def hashes_of(terms: Iterable[str]) -> np.ndarray:
    return np.array([zlib.crc32(term.encode(errors="replace")) for term in terms], dtype=np.uint32)


@lru_cache(1 << 14)  # Each fold asks for the calibration rows again.
def _term_hashes(text: str) -> np.ndarray:
    return np.unique(hashes_of(terms_in(text)))


def term_hashes(text: str) -> np.ndarray:
    """Of its distinct words and two-word phrases."""
    return _term_hashes(text[:MOST_CHARACTERS])


def letter_hashes(text: str) -> np.ndarray:
    """Of each character, and of each run of three. Case, spacing and the value of a digit make no difference."""
    plain = re.sub(r"\d", "0", " ".join(text[:MOST_LETTERS].lower().split()))
    codes = np.frombuffer(f"  {plain} ".encode("utf-32-le", errors="replace"), np.uint32)
    runs = (codes[:-2] * np.uint32(0x9E3779B1) + codes[1:-1]) * np.uint32(0x85EBCA6B) + codes[2:]
    return np.concatenate([codes[2:], runs])


class Frequencies(NamedTuple):
    """How many of some `rows` have each of the rising `hashes`."""

    hashes: np.ndarray
    counts: np.ndarray
    rows: int

    @classmethod
    def among(cls, found: Sequence[np.ndarray], most: int = 100_000) -> "Frequencies":
        """From each row's hashes. Only the `most` common are kept."""
        hashes, counts = np.unique(_joined([np.unique(one) for one in found]), return_counts=True)
        kept = np.sort(np.argsort(-counts, kind="stable")[:most])
        return cls(hashes[kept], counts[kept].astype(np.int32), len(found))

    def of(self, hashes: np.ndarray) -> np.ndarray:
        """The count of each."""
        return np.append(self.counts, 0)[self._places(hashes)]

    def presence(self, found: Sequence[np.ndarray]) -> sparse.csr_array:
        """Shaped (rows, hashes), from each row's distinct hashes."""
        places, rows = self._places(_joined(found)), np.repeat(np.arange(len(found)), list(map(len, found)))
        known = places >= 0
        ones = np.ones(known.sum(), np.float32)
        return sparse.csr_array((ones, (rows[known], places[known])), shape=(len(found), len(self.hashes)))

    def _places(self, hashes: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self.hashes, hashes)
        return np.where(np.append(self.hashes.astype(np.int64), -1)[places] == hashes, places, -1)


def _joined(found: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0, np.uint32), *found])
