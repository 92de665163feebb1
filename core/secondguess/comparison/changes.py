"""For two models on the same rows: those that the second fixes, and those that it breaks."""

from contextlib import suppress

import numpy as np
import pandas as pd
from scipy import special

from secondguess.analysis.base_run import BaseRun, identities_of
from secondguess.errors import UserError
from secondguess.phrasing import count


def shared_rows(first: BaseRun, second: BaseRun) -> pd.DataFrame:
    """By the first run's id: the `other` id, whether it is a test row of both, and the `change`, if any.

    Where a row is `relabelled`, the second run's label decides whether it was wrong `before` and `after`.
    """
    ours, theirs = first.identities, second.identities
    _, mine, others = np.intersect1d(ours, theirs, return_indices=True)
    labels = first.rows["label"].to_numpy(copy=True)
    if first.has("texts") and second.has("texts"):
        again, twins, new_labels = _with_other_labels(first, second, mine, others)
        mine, others, labels[again] = np.append(mine, again), np.append(others, twins), new_labels
    elif not len(mine) == len(ours) == len(theirs):
        # Rows with no texts go by their number, which means something only where every label agrees.
        mine, others = mine[:0], others[:0]
    mine, others = np.sort(mine), others[np.argsort(mine)]
    before = first.task.errors(first.rows["prediction"].to_numpy()[mine], labels[mine])
    after = second.rows["wrong"].to_numpy()[others]
    columns = {
        "other": second.rows.index[others],
        "tested": first.is_test[mine] & second.is_test[others],
        "relabelled": labels[mine] != first.rows["label"].to_numpy()[mine],
        "before": before,
        "after": after,
        "change": change_of(before, after),
    }
    return pd.DataFrame(columns, index=first.rows.index[mine])


def change_of(was_bad: np.ndarray, is_bad: np.ndarray) -> np.ndarray:
    return np.select([was_bad & ~is_bad, ~was_bad & is_bad], ["fixed", "broken"], "")


def changed_rows(first: BaseRun, second: BaseRun, shared: pd.DataFrame) -> pd.DataFrame:
    """With both predictions. The errors that were made most surely come first."""
    changed = shared[shared["change"] != ""]
    theirs = second.named_rows(pd.Index(changed["other"])).set_axis(changed.index)
    ours = first.named_rows(changed.index)
    ours = ours.assign(label=ours["label"].mask(changed["relabelled"], theirs["label"]))
    return side_by_side(ours, theirs, changed["change"].to_numpy())


def side_by_side(ours: pd.DataFrame, theirs: pd.DataFrame, change: np.ndarray) -> pd.DataFrame:
    """From two tables of the same rows, in the same order."""
    table = ours.filter(["row", "split", "text", "text_pair", "label"]).assign(change=change)
    for side, rows in (("first", ours), ("second", theirs)):
        table = table.assign(**{f"{side}_{name}": rows[name].to_numpy() for name in ("prediction", "confidence")})
    sureness = np.where(change == "fixed", table["first_confidence"], table["second_confidence"])
    return table.iloc[np.argsort(-sureness, kind="stable")][lambda rows: rows["change"] != ""]


def finding(first: BaseRun, second: BaseRun, shared: pd.DataFrame) -> str:
    if first.task.multi_label != second.task.multi_label:
        return f"Only one of {first.name} and {second.name} is multi-label, so their rows cannot be compared."
    if shared.empty:
        return f"{first.name} and {second.name} have no row in common."
    fixed, broken = (int((shared["change"] == change).sum()) for change in ("fixed", "broken"))
    sentence = (
        f"Of the {count(len(shared), 'row')} that they share, {second.name} fixes {fixed:,} of the errors of "
        f"{first.name}, and breaks {broken:,} that it had right."
    )
    if not (fixed + broken and shared["tested"].any()):
        return sentence
    chance = mcnemar(first, shared)
    verdict = "more than noise" if chance < 0.05 else "within noise"
    odds = "p < 0.001" if chance < 0.001 else f"p = {chance:.3f}"
    return f"{sentence} On their common test rows the difference is {verdict} (McNemar's exact test, {odds})."


def mcnemar(first: BaseRun, shared: pd.DataFrame) -> float:
    """Two-sided. Each group counts once, for the side that it favours."""
    tested = shared[shared["tested"]]
    gains = tested["change"].map({"fixed": 1, "broken": -1, "": 0}).groupby(first.rows["group"]).sum()
    ahead, behind = int((gains > 0).sum()), int((gains < 0).sum())
    return min(2 * float(special.bdtr(min(ahead, behind), ahead + behind, 0.5)), 1.0)


def _with_other_labels(first: BaseRun, second: BaseRun, mine: np.ndarray, others: np.ndarray) -> list[np.ndarray]:
    """Of the rows that are left, the positions of those with equal texts, and their class as the first run has it."""
    ours, theirs = (np.delete(np.arange(len(run.rows)), at) for run, at in ((first, mine), (second, others)))
    keys = [identities_of(run.rows[["text", "text_pair"]].iloc[at]) for run, at in ((first, ours), (second, theirs))]
    _, here, there = np.intersect1d(keys[0], keys[1], return_indices=True)
    ours, theirs = ours[here], theirs[there]
    if not len(ours) or first.task.multi_label != second.task.multi_label:
        return [ours[:0]] * 3
    if first.task.multi_label:
        return _with_other_sets(first, second, ours, theirs)
    old, new = (run.rows["label"].to_numpy() for run in (first, second))
    counterparts = _counterparts(
        first.classes, second.classes, old[np.append(mine, ours)], new[np.append(others, theirs)]
    )
    labels = counterparts[new[theirs]]
    return [found[labels >= 0] for found in (ours, theirs, labels)]


def _with_other_sets(first: BaseRun, second: BaseRun, ours: np.ndarray, theirs: np.ndarray) -> list[np.ndarray]:
    names, known = second.task.names(second.rows["label"].iloc[theirs]), {}
    for name in set(names):
        with suppress(UserError):  # The first run lacks one of its labels.
            known[name] = first.task.outcome_of(name)
    is_known = np.array([name in known for name in names])
    return [ours[is_known], theirs[is_known], np.array([known[name] for name in names[is_known]], dtype=object)]


def _counterparts(old_names: list[str], new_names: list[str], old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """For each new class, the position of the old one or -1, given the labels of the same rows under both.

    A file's numbers and names like LABEL_0 can mean other classes in another run. So a name counts only if most rows
    bear the names out, and other classes are the same if each has most of the other's rows.
    """
    places = {name.casefold(): place for place, name in enumerate(old_names)}
    found = np.array([places.get(name.casefold(), -1) for name in new_names], dtype=np.int64)
    if 2 * (found[new] == old).sum() < (found[new] >= 0).sum():
        found[:] = -1
    pairs, rows = np.unique(np.column_stack([old, new]), axis=0, return_counts=True)
    old_sizes, new_sizes = np.bincount(old), np.bincount(new)
    for (was, now), size in zip(pairs, rows, strict=True):
        if found[now] < 0 and 2 * size > max(old_sizes[was], new_sizes[now]):
            found[now] = was
    return found
