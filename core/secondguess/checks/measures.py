"""The lines that are about more than accuracy on the runs' own rows: calibration, automation and shifted texts."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse, special, stats

from secondguess.analysis.base_run import BaseRun, identities_of
from secondguess.checks.lines import Line
from secondguess.checks.pairing import Pairs
from secondguess.comparison.changes import change_of, side_by_side
from secondguess.gates.certification import Certification
from secondguess.gates.options import Promise
from secondguess.metrics.calibration import BINS, assign_bins
from secondguess.metrics.paired import sign_tests, swap_test, tallies
from secondguess.phrasing import exact_percent
from secondguess.shift.results import NO_SOURCE, measured_sets, shifted_rows

CLEAR_MOVE = 0.1
"""Of a row's confidence, towards the truth or away from it."""
STEPS = 100
AIMED = ("attack", "replay")
"""These shifted sets were made to fool one model, so they would favour any other."""


def calibration(pairs: Pairs) -> Line:
    """The ECE of the probabilities that each model gives as it is deployed."""
    gaps, tables, floors = [], [], []
    for run, positions, side in ((pairs.old, pairs.in_old, "before"), (pairs.new, pairs.in_new, "after")):
        probabilities = run.probabilities(variant="tatu" if run.calibrated_variant == "tatu" else "raw")[positions]
        confidence = run.task.probability_of(probabilities, run.rows["prediction"].to_numpy()[positions]).clip(0, 1)
        bins = assign_bins(confidence)[0]
        gaps.append(confidence - ~pairs.rows[side].to_numpy())
        tables.append(tallies(bins, gaps[-1] / len(positions), BINS))
        floors.append(np.sqrt(2 / np.pi * np.bincount(bins, confidence * (1 - confidence))).sum() / len(positions))

    def error(sums: np.ndarray) -> np.ndarray:
        return np.abs(sums).sum(axis=-1)

    before, after = (float(error(table.sum(axis=0))) for table in tables)
    evidence = swap_test(tables[0], tables[1], pairs.groups, error)
    # An ECE that a calibrated model would show is noise, however small the other model's is.
    evidence = evidence._replace(worse=1.0) if after <= 2 * floors[1] else evidence
    evidence = evidence._replace(better=1.0) if before <= 2 * floors[0] else evidence
    moves = np.abs(gaps[1]) - np.abs(gaps[0])
    listed = partial(pairs.changed_rows, np.arange(len(moves)), change_of(moves < -CLEAR_MOVE, moves > CLEAR_MOVE))
    # A modest model's ECE rises with every error that is fixed.
    is_harmless = bool(gaps[1].mean() < -after / 2 and np.mean(gaps[1] ** 2) < np.mean(gaps[0] ** 2))
    line = Line("calibration", "Calibration error", len(moves), before, after, evidence, listed, "calibration_error")
    return replace(line, is_harmless=is_harmless)


def automation(pairs: Pairs, risk: float) -> Line | None:
    """The share that each run's gate automates, unless neither has one.

    A certified threshold jumps with a few errors, so the test chooses the threshold anew in each permutation.
    """
    gates = [Certification(run, Promise(risk=risk)) for run in (pairs.old, pairs.new)]
    if not (any(gate.certified for gate in gates) and len(tested := np.flatnonzero(pairs.rows["tested"]))):
        return None
    tables, deferred = [], []
    for gate, positions, side in zip(gates, (pairs.in_old, pairs.in_new), ("before", "after"), strict=True):
        rows = gate.rows.iloc[positions[tested]]
        steps = (STEPS * (stats.rankdata(rows["gated"], "max") - 1) // len(rows)).astype(int)
        is_eligible = np.isfinite(rows["gated"].to_numpy())
        counted = is_eligible, is_eligible & pairs.rows[side].to_numpy()[tested]
        tables.append(sparse.hstack([tallies(steps, values, STEPS) for values in counted], format="csr"))
        deferred.append(~rows["accepted"].to_numpy())

    def manual_rows(sums: np.ndarray) -> np.ndarray:
        accepted, errors = (half.cumsum(axis=-1) for half in np.split(sums, 2, axis=-1))
        margin = special.ndtri(Promise.confidence) * np.sqrt(accepted.clip(0) * risk * (1 - risk))
        return len(tested) - np.where(errors <= risk * accepted - margin, accepted, 0).max(axis=-1)

    evidence = swap_test(tables[0], tables[1], pairs.groups[tested], manual_rows)
    before, after = (float((~rows).mean()) for rows in deferred)
    name, listed = (
        f"Automation at {exact_percent(risk)} errors",
        partial(pairs.changed_rows, tested, change_of(*deferred)),
    )
    return Line("automation", name, len(tested), before, after, evidence, listed, "automation")


def comparable_shifts(run: BaseRun) -> dict[str, str]:
    """Their titles, by key."""
    return {key: one["title"] for key, one in measured_sets(run).items() if key.partition("_")[0] not in AIMED}


def shifts(old: BaseRun, new: BaseRun) -> Iterator[Line]:
    """On the shifted texts that both runs were given."""
    for key, title in comparable_shifts(new).items():
        if key not in comparable_shifts(old):
            continue
        tables = shifted_rows(old, key), shifted_rows(new, key)
        keys = [identities_of(one[["text", "text_pair"]]) for one in tables]
        _, mine, others = np.intersect1d(keys[0], keys[1], return_indices=True)
        if not len(mine):
            continue
        sources = old.stage(f"texts.{key}").table("rows")["source"].to_numpy()[mine]
        ours, theirs = tables[0].iloc[mine].set_axis(pd.Index(sources)), tables[1].iloc[others]
        before, after = ((rows["label"] != rows["prediction"]).to_numpy() for rows in (ours, theirs))
        groups = pd.factorize(ours["text"])[0] if NO_SOURCE in sources else old.rows["group"][sources].to_numpy()
        (evidence,) = sign_tests(sparse.csc_array(np.ones((len(mine), 1))), after - before.astype(float), groups)
        listed = partial(side_by_side, ours, theirs, change_of(before, after))
        yield Line("shift", title, len(mine), float(1 - before.mean()), float(1 - after.mean()), evidence, listed)
