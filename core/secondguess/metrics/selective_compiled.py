"""The areas of many resamples on a CPU, in one sweep over the sorted rows for each."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numba
import numpy as np

from secondguess.metrics.bootstrap import resample_groups

AREAS = ("e_aurc", "aurc", "augrc", "auroc")
CELLS_PER_CHUNK = 8_000_000


class Sorted(NamedTuple):
    """Rows from the most certain on."""

    groups: np.ndarray
    errors: np.ndarray
    closes_block: np.ndarray
    """Whether the next row has another uncertainty."""


def resampled_areas(
    rankings: list[Sorted], sizes: np.ndarray, *, resamples: int, seed: int
) -> Iterator[list[dict[str, np.ndarray]]]:
    """For each chunk of resamples, each ranking's areas. `sizes` are those of the groups."""
    per_chunk, harmonic = max(CELLS_PER_CHUNK // len(sizes), 1), np.zeros(1)
    chunks = resample_groups(len(sizes), resamples=resamples, seed=seed, per_chunk=per_chunk)
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:
        counts = next(chunks, None)
        while counts is not None:
            if (most := int(_largest_total(counts, sizes))) >= len(harmonic):
                harmonic = np.append(0.0, np.cumsum(1 / np.arange(1, most + most // 8 + 1)))
            sweeps = [pool.submit(_areas, counts, *ranking, harmonic) for ranking in rankings]
            counts = next(chunks, None)
            yield [dict(zip(AREAS, sweep.result(), strict=True)) for sweep in sweeps]


@numba.njit(cache=True, nogil=True)
def _largest_total(counts: np.ndarray, sizes: np.ndarray) -> int:
    largest = 0
    for line in counts:
        total = 0
        for group in range(len(sizes)):
            total += line[group] * sizes[group]
        largest = max(largest, total)
    return largest


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _areas(
    counts: np.ndarray, groups: np.ndarray, errors: np.ndarray, closes_block: np.ndarray, harmonic: np.ndarray
) -> np.ndarray:
    """The sums of `_Ranking.areas`, which says how they come about."""
    found = np.empty((len(AREAS), len(counts)))
    for resample in range(len(counts)):
        line, rows, wrong, block_rows, block_wrong = counts[resample], 0, 0, 0, 0
        offsets = accepted = ordered = 0.0
        for row in range(len(groups)):
            drawn = int(line[groups[row]])
            block_rows += drawn
            block_wrong += drawn * errors[row]
            if closes_block[row]:
                offset = wrong - block_wrong / max(block_rows, 1) * rows
                offsets += offset * (harmonic[rows + block_rows] - harmonic[rows])
                accepted += block_rows * (wrong + block_wrong / 2)
                ordered += block_wrong * (rows - wrong + (block_rows - block_wrong) / 2)
                rows, wrong, block_rows, block_wrong = rows + block_rows, wrong + block_wrong, 0, 0
        right = rows - wrong
        area, oracle = (wrong + offsets) / rows, (wrong - right * (harmonic[rows] - harmonic[right])) / rows
        found[0, resample], found[1, resample] = max(area - oracle, 0.0), area
        found[2, resample], found[3, resample] = accepted / rows**2, ordered / (wrong * right)
    return found
