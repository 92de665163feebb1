"""For two models on the same rows: those that the second fixes, and those that it breaks."""

import numpy as np
import pandas as pd
from scipy import special

from secondguess.analysis.base_run import BaseRun
from secondguess.phrasing import count


def shared_rows(first: BaseRun, second: BaseRun) -> pd.DataFrame:
    """By the first run's id: the `other` id, whether it is a test row of both, and the `change`, if any."""
    ours, theirs = first.identities, second.identities
    _, mine, others = np.intersect1d(ours, theirs, return_indices=True)
    # Rows with no texts go by their number, which means something only where every label agrees.
    if not (first.has("texts") and second.has("texts")) and not len(mine) == len(ours) == len(theirs):
        mine, others = mine[:0], others[:0]
    mine, others = np.sort(mine), others[np.argsort(mine)]
    before, after = first.rows["wrong"].to_numpy()[mine], second.rows["wrong"].to_numpy()[others]
    columns = {
        "other": second.rows.index[others],
        "tested": first.is_test[mine] & second.is_test[others],
        "change": np.select([before & ~after, ~before & after], ["fixed", "broken"], ""),
    }
    return pd.DataFrame(columns, index=first.rows.index[mine])


def changed_rows(first: BaseRun, second: BaseRun, shared: pd.DataFrame) -> pd.DataFrame:
    """With both predictions. The errors that were made most surely come first."""
    changed = shared[shared["change"] != ""]
    ours, theirs = (
        first.named_rows(changed.index),
        second.named_rows(pd.Index(changed["other"])).set_axis(changed.index),
    )
    table = ours[["row", "split", "text", "text_pair", "label"]].assign(change=changed["change"])
    for side, rows in (("first", ours), ("second", theirs)):
        table = table.assign(**{f"{side}_{name}": rows[name] for name in ("prediction", "confidence")})
    sureness = table["first_confidence"].where(table["change"] == "fixed", table["second_confidence"])
    return table.loc[sureness.sort_values(ascending=False, kind="stable").index]


def finding(first: BaseRun, second: BaseRun, shared: pd.DataFrame) -> str:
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
