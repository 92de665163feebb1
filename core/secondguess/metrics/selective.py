"""How well an uncertainty puts the errors last.

Each function takes `uncertainty`, shaped (n,) with higher meaning less certain, and `errors`, true where the
prediction is wrong. Tied rows share their mean error, so the order of the rows never matters. Where
`uncertainty` is a tensor, the work is done on its device.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from secondguess.arrays import Array, as_float64, is_tensor, namespace, on_device_of, to_numpy, zeros_on_device_of
from secondguess.errors import UserError
from secondguess.metrics.bootstrap import RESAMPLES, percentile_interval, resample_counts

COMPILED_FROM_ROWS = 1000
"""Below this, loading numba costs more than it saves."""


class OperatingPoint(NamedTuple):
    """What happens when rows are accepted where uncertainty <= `threshold`."""

    threshold: float
    accepted: int
    deferred: int
    errors_accepted: int
    errors_deferred: int

    @property
    def coverage(self) -> float:
        return self.accepted / (self.accepted + self.deferred)

    @property
    def risk(self) -> float | None:
        """The error rate among the accepted rows, if there are any."""
        return self.errors_accepted / self.accepted if self.accepted else None


def aurc(uncertainty: Array, errors: Array) -> float:
    """The mean over k of the error rate among the k most certain rows. From 0 to 1; lower is better.

    Parameters
    ----------
    uncertainty : array of shape (n,)
        Higher means less certain.
    errors : array of shape (n,)
        Whether each prediction is wrong.

    Returns
    -------
    float

    Examples
    --------
    >>> round(aurc([0.1, 0.2, 0.3, 0.4], [0, 1, 0, 0]), 5)
    0.27083
    """
    return _Ranking(uncertainty, errors).point_estimates()["aurc"]


def e_aurc(uncertainty: Array, errors: Array) -> float:
    """AURC less that of a perfect ranking. 0 is perfect; lower is better.

    Parameters
    ----------
    uncertainty : array of shape (n,)
        Higher means less certain.
    errors : array of shape (n,)
        Whether each prediction is wrong.

    Returns
    -------
    float

    Examples
    --------
    >>> round(e_aurc([0.1, 0.2, 0.3, 0.4], [0, 1, 0, 0]), 5)
    0.20833
    """
    return _Ranking(uncertainty, errors).point_estimates()["e_aurc"]


def augrc(uncertainty: Array, errors: Array) -> float:
    """The area under accepted errors / n against coverage (Traub et al. 2024). 0 to 0.5; lower is better.

    Parameters
    ----------
    uncertainty : array of shape (n,)
        Higher means less certain.
    errors : array of shape (n,)
        Whether each prediction is wrong.

    Returns
    -------
    float

    Examples
    --------
    >>> augrc([0.1, 0.2, 0.3, 0.4], [0, 1, 0, 0])
    0.15625
    """
    return _Ranking(uncertainty, errors).point_estimates()["augrc"]


def error_auroc(uncertainty: Array, errors: Array) -> float:
    """The chance that an error is less certain than a correct row. NaN unless there are both.

    Parameters
    ----------
    uncertainty : array of shape (n,)
        Higher means less certain.
    errors : array of shape (n,)
        Whether each prediction is wrong.

    Returns
    -------
    float

    Examples
    --------
    >>> round(error_auroc([0.1, 0.2, 0.3, 0.4], [0, 1, 0, 0]), 3)
    0.333
    """
    return _Ranking(uncertainty, errors).point_estimates()["auroc"]


def selective_metrics(
    uncertainty: Array,
    errors: Array,
    *,
    groups: Array | None = None,
    baseline: Array | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> dict[str, Any]:
    """`e_aurc`, `aurc`, `augrc` and `auroc`, each with a 95% bootstrap interval under `NAME_interval`.

    Rows of one group are resampled together. Given a `baseline` uncertainty, `e_aurc_difference` is this
    e-AURC less the baseline's, with an interval from the same resamples for both.

    Parameters
    ----------
    uncertainty : array of shape (n,)
        Higher means less certain.
    errors : array of shape (n,)
        Whether each prediction is wrong.
    groups : array of shape (n,)
        Rows of one group are resampled together.
    baseline : array of shape (n,)
        Another uncertainty to compare with.
    resamples : int
        The size of the bootstrap.
    seed : int
        Seeds the random draws.

    Returns
    -------
    dict

    Examples
    --------
    >>> round(selective_metrics([0.1, 0.2, 0.3, 0.4], [0, 1, 0, 0])["aurc"], 5)
    0.27083
    """
    (found,) = compare_rankings([uncertainty], errors, groups=groups, baseline=baseline, resamples=resamples, seed=seed)
    return found


def compare_rankings(
    uncertainties: list[Array],
    errors: Array,
    *,
    groups: Array | None = None,
    baseline: Array | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> list[dict[str, Any]]:
    """The `selective_metrics` of each, with the resamples drawn once for all."""
    rankings = [_Ranking(uncertainty, errors) for uncertainty in uncertainties]
    rankings += [] if baseline is None else [_Ranking(on_device_of(rankings[0].errors, baseline), errors)]
    size = len(rankings[0].order)
    groups = np.arange(size) if groups is None else to_numpy(groups)
    if groups.shape != (size,):
        raise UserError(f"groups must have {size:,} entries, but its shape is {groups.shape}.")

    whole = [ranking.areas(zeros_on_device_of(ranking.errors, 1, size) + 1) for ranking in rankings]
    chunks = [whole, *_resampled(rankings, groups, resamples, seed)]
    samples = [{name: np.concatenate([c[i][name] for c in chunks]) for name in one} for i, one in enumerate(whole)]
    results: list[dict[str, Any]] = []
    for areas in samples[: len(uncertainties)]:
        if baseline is not None:
            areas["e_aurc_difference"] = areas["e_aurc"] - samples[-1]["e_aurc"]
        results.append({})
        for name, values in areas.items():
            results[-1] |= {name: float(values[0]), f"{name}_interval": percentile_interval(values[1:])}
    return results


def _resampled(
    rankings: list["_Ranking"], groups: np.ndarray, resamples: int, seed: int
) -> Iterator[list[dict[str, np.ndarray]]]:
    if is_tensor(rankings[0].errors) or len(groups) < COMPILED_FROM_ROWS:
        for counts in resample_counts(groups, resamples=resamples, seed=seed):
            counts = on_device_of(rankings[0].errors, counts)
            yield [ranking.areas(counts) for ranking in rankings]
        return
    from secondguess.metrics.selective_compiled import Sorted, resampled_areas

    _, group_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    plain = [
        Sorted(
            group_of_row[one.order].astype(np.int32),
            one.errors.astype(np.int8),
            np.append(one.uncertainty[1:] != one.uncertainty[:-1], True),
        )
        for one in rankings
    ]
    yield from resampled_areas(plain, sizes, resamples=resamples, seed=seed)


def risk_coverage_curve(uncertainty: Array, errors: Array, *, max_points: int | None = None) -> pd.DataFrame:
    """The `risk` (error rate) at each `coverage` (share of rows accepted), most certain first.

    There is a point for each row, or `max_points` evenly spread ones that include both ends.

    Parameters
    ----------
    uncertainty : array of shape (n,)
        Higher means less certain.
    errors : array of shape (n,)
        Whether each prediction is wrong.
    max_points : int
        The most points to give.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> risk_coverage_curve([0.1, 0.2, 0.3, 0.4], [0, 1, 0, 0])["risk"].round(2).tolist()
    [0.0, 0.5, 0.33, 0.25]
    """
    ranking = _Ranking(uncertainty, errors)
    xp, size = namespace(ranking.errors), len(ranking.order)
    accepted = np.unique(np.linspace(1, size, min(max_points or size, size)).round())
    rows, wrong = (total[0] for total in ranking.running_totals(zeros_on_device_of(ranking.errors, 1, size) + 1))
    k = on_device_of(rows, accepted)
    end = xp.searchsorted(rows, k)
    rate = (wrong[end] - wrong[end - 1]) / (rows[end] - rows[end - 1])
    risk = (wrong[end - 1] + rate * (k - rows[end - 1])) / k
    return pd.DataFrame({"coverage": accepted / size, "risk": to_numpy(risk)})


def operating_point(uncertainty: Array, errors: Array, *, coverage: float) -> OperatingPoint:
    """The threshold that accepts the most rows without passing `coverage`. It cannot split tied rows.

    Parameters
    ----------
    uncertainty : array of shape (n,)
        Higher means less certain.
    errors : array of shape (n,)
        Whether each prediction is wrong.
    coverage : float
        The share of rows to accept.

    Returns
    -------
    OperatingPoint

    Examples
    --------
    >>> operating_point([0.1, 0.2, 0.3, 0.4], [0, 1, 0, 0], coverage=0.5).errors_accepted
    1
    """
    if not 0 <= coverage <= 1:
        raise UserError(f"coverage must be from 0 to 1, not {coverage}.")
    ranking = _Ranking(uncertainty, errors)
    size, ends, wrong = len(ranking.order), to_numpy(ranking.ends), to_numpy(ranking.errors)
    accepted = int(ends[ends <= coverage * size + 1e-9].max())
    threshold = float(ranking.uncertainty[accepted - 1]) if accepted else -np.inf
    return OperatingPoint(
        threshold, accepted, size - accepted, int(wrong[:accepted].sum()), int(wrong[accepted:].sum())
    )


class _Ranking:
    """Rows sorted once into blocks of ties. A resample only changes how often each row counts."""

    def __init__(self, uncertainty: Array, errors: Array) -> None:
        uncertainty = as_float64(uncertainty)
        errors = on_device_of(uncertainty, as_float64(errors))
        xp = namespace(uncertainty)
        if uncertainty.ndim != 1 or uncertainty.shape != errors.shape or len(errors) == 0:
            raise UserError(
                "uncertainty and errors must be vectors of one length, with at least one row, "
                f"but their shapes are {tuple(uncertainty.shape)} and {tuple(errors.shape)}."
            )
        if xp.any(xp.isnan(uncertainty)) or not xp.all((errors == 0) | (errors == 1)):
            raise UserError("uncertainty must hold no NaN, and errors only true and false, or 1 and 0.")
        self.order = xp.argsort(uncertainty, stable=True)
        self.uncertainty, self.errors = uncertainty[self.order], errors[self.order]
        changes = xp.nonzero(self.uncertainty[1:] != self.uncertainty[:-1])[0] + 1
        self.ends = xp.concat([on_device_of(errors, [0]), changes, on_device_of(errors, [len(errors)])])

    def running_totals(self, counts: Array) -> tuple[Array, Array]:
        """Rows and errors so far, at 0 and at the end of each block."""
        xp = namespace(counts)
        counts = xp.take(counts, self.order, axis=1)
        rows, wrong = (
            xp.take(xp.cumulative_sum(values, axis=1, include_initial=True), self.ends, axis=1)
            for values in (counts, counts * self.errors)
        )
        return rows, wrong

    def point_estimates(self) -> dict[str, float]:
        areas = self.areas(zeros_on_device_of(self.errors, 1, len(self.order)) + 1)
        return {name: float(value[0]) for name, value in areas.items()}

    def areas(self, counts: Array) -> dict[str, np.ndarray]:
        """Each metric for each line of `counts`, which is shaped (resamples, rows)."""
        xp = namespace(counts)
        rows, wrong = self.running_totals(counts)
        total, total_wrong = rows[:, -1], wrong[:, -1]
        right = total - total_wrong
        block_rows, block_wrong = xp.diff(rows, axis=1), xp.diff(wrong, axis=1)
        rows_before, wrong_before = rows[:, :-1], wrong[:, :-1]

        # Within a block the risk at k is rate + offset / k, whose sum is a difference of harmonic numbers.
        steps = xp.arange(1, int(xp.max(total)) + 1, dtype=xp.float64, device=counts.device)
        harmonic = xp.cumulative_sum(1 / steps, include_initial=True)
        harmonic_at = harmonic[xp.astype(rows, xp.int64)]
        offset = wrong_before - block_wrong / xp.clip(block_rows, min=1.0) * rows_before
        area = (total_wrong + xp.sum(offset * xp.diff(harmonic_at, axis=1), axis=1)) / total
        oracle = (total_wrong - right * (harmonic_at[:, -1] - harmonic[xp.astype(right, xp.int64)])) / total

        right_below = rows_before - wrong_before + (block_rows - block_wrong) / 2
        pairs = xp.where(total_wrong * right > 0, total_wrong * right, xp.nan)
        return {
            "e_aurc": to_numpy(xp.clip(area - oracle, min=0.0)),
            "aurc": to_numpy(area),
            "augrc": to_numpy(xp.sum(block_rows * (wrong_before + block_wrong / 2), axis=1) / total**2),
            "auroc": to_numpy(xp.sum(block_wrong * right_below, axis=1) / pairs),
        }
