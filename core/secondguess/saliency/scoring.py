"""The stage that turns the cached maps of the seeded sample into figures with intervals."""

from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from secondguess import metrics
from secondguess.analysis.base_run import BaseRun
from secondguess.data.rationales import COLUMN, marked_words, parse_rationale
from secondguess.metrics.bootstrap import mean_intervals
from secondguess.metrics.faithfulness import DELETION_PERCENTS, TOP_PERCENTS
from secondguess.models.saliency_map import SaliencyMap, leading_words
from secondguess.phrasing import count, listing
from secondguess.saliency.explanation import Explanation
from secondguess.saliency.stored import maps_of
from secondguess.store.stages import StageResult

Rationales = dict[int, list[tuple[int, int]] | None]
"""By id. None is for a cell that is not a rationale."""


def rationales(run: BaseRun, ids: pd.Index) -> Rationales:
    """With several labels to a row, nothing says which one a rationale is for."""
    column = next((name for name in run.other_columns if name.strip().casefold() == COLUMN), None)
    if column is None or not run.has("labels") or run.task.multi_label:
        return {}
    return {i: parse_rationale(run.other_columns.at[i, column], run.rows.at[i, "text"]) for i in ids}


def measure(run: BaseRun, ids: pd.Index, methods: list[str], left_out: dict[str, str], seed: int) -> StageResult:
    """Every map must be in the cache, with its curves."""
    marks, groups = rationales(run, ids), run.rows.loc[ids, "group"].to_numpy()
    info = {"rows": len(ids), "methods": {}, "left_out": left_out, "warnings": _unreadable(run, marks)}
    if not methods:
        return StageResult(info)
    found = {key: [_cached(run, i, key, run.leading_class(i)) for i in ids] for key in methods}
    per_row = {key: _per_row(run, ids, key, found[key], marks) for key in methods}

    def summarise(columns: pd.DataFrame) -> dict[Any, list[float]]:
        return dict(zip(columns, mean_intervals(columns.to_numpy(float), groups, seed=seed).tolist(), strict=True))

    figures: dict[str, dict[str, Any]] = {}
    curves = []
    for key, table in per_row.items():
        figures[key] = {"rows": len(ids), "rationale_rows": int(table["plausibility"].notna().sum())}
        for name, (mean, *interval) in summarise(table).items():
            figures[key] |= {name: mean, f"{name}_interval": interval}
        for kind, percents in (("deleted", DELETION_PERCENTS), ("kept", TOP_PERCENTS)):
            steps = pd.DataFrame([getattr(one.curves, kind) for one in found[key]], columns=percents)
            curves += [(key, kind, percent, *values) for percent, values in summarise(steps).items()]
    for key, other in permutations(methods, 2):
        both = zip(found[key], found[other], strict=True)
        compared = {
            "agreement": [metrics.rank_agreement(one.saliency.scores, two.saliency.scores) for one, two in both],
            "lead": (per_row[key] - per_row[other])["comprehensiveness"].to_numpy(),
        }
        for name, (mean, *interval) in summarise(pd.DataFrame(compared)).items():
            figures[key].setdefault(name, {})[other] = mean
            figures[key].setdefault(f"{name}_interval", {})[other] = interval

    words = [
        (i, key, word)
        for key in methods
        for i, one in zip(ids, found[key], strict=True)
        for word in leading_words(one.saliency)
    ]
    tables = {
        "rows": pd.concat(per_row, names=["method", "id"]).reset_index(),
        "curves": pd.DataFrame(curves, columns=["method", "kind", "percent", "probability", "low", "high"]),
        "words": pd.DataFrame(words, columns=["id", "method", "word"]),
    }
    return StageResult(info | {"methods": figures}, tables)


def _per_row(run: BaseRun, ids: pd.Index, key: str, found: list[Explanation], marks: Rationales) -> pd.DataFrame:
    maps, labels = [one.saliency for one in found], run.rows["label"]
    columns = {
        "comprehensiveness": [one.curves and one.curves.comprehensiveness for one in found],
        "sufficiency": [one.curves and one.curves.sufficiency for one in found],
        "entropy": [saliency.entropy for saliency in maps],
        "seconds": [one.seconds for one in found],
        "plausibility": [
            _plausibility(_cached(run, i, key, int(labels[i])).saliency, spans) if (spans := marks.get(i)) else np.nan
            for i in ids
        ],
        "incomplete": [np.nan if saliency.gap is None else float(saliency.is_incomplete) for saliency in maps],
    }
    return pd.DataFrame(columns, index=ids)


def _plausibility(saliency: SaliencyMap, rationale: list[tuple[int, int]]) -> float:
    """A rationale is of the first text alone."""
    in_text = saliency.spans[:, 0] == 0
    return metrics.plausibility(saliency.scores[in_text], marked_words(rationale, saliency.spans[in_text, 1:]))


def _cached(run: BaseRun, row_id: int, method: str, target: int) -> Explanation:
    found = maps_of(run).get(run.texts_of(row_id), method, target)
    assert found is not None
    return found


def _unreadable(run: BaseRun, marks: Rationales) -> list[str]:
    if not (ids := [i for i, spans in marks.items() if spans is None]):
        return []
    return [
        f"Plausibility leaves out {count(len(ids), 'sampled row')} whose {COLUMN} is not a JSON list of [start, end] "
        f"characters within the text, such as [[0, 4]]: row {listing(sorted(run.rows.loc[ids, 'row']), 5)}."
    ]
