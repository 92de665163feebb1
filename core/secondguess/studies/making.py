"""Choosing a study's texts from runs, and freezing them with their maps."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache
from itertools import islice
from sqlite3 import Connection
from typing import Any, NamedTuple

import numpy as np

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.sampling import shared_rows
from secondguess.errors import UserError
from secondguess.models.batch import Texts
from secondguess.phrasing import count, listing
from secondguess.progress import Advance
from secondguess.saliency.explanation import Explanation
from secondguess.saliency.methods import METHODS, find_method
from secondguess.saliency.methods.control import RandomControl
from secondguess.saliency.stored import (
    impossible_methods,
    maps_of,
    method_name,
    possible_methods,
    stored_map,
    unsupported_methods,
)
from secondguess.store.database import Database, insert, now
from secondguess.store.row_keys import row_key
from secondguess.studies.options import MAX_CONDITIONS, MAX_ITEMS, Design, checked_line
from secondguess.studies.shading import shade
from secondguess.studies.study import Study, study_names
from secondguess.version import __version__

Supply = Callable[[BaseRun, Texts, str, int], Explanation]
"""Gives a run's map of a text by a method for a class, with its curves."""


class Condition(NamedTuple):
    run: BaseRun
    method: str

    @property
    def name(self) -> str:
        return f"{method_name(self.run, self.method)} on {self.run.name}"

    def stored(self, row_id: int) -> Explanation | None:
        run = self.run
        if found := maps_of(run).get(run.texts_of(row_id), self.method, int(run.rows.at[row_id, "prediction"])):
            return found
        saliency = stored_map(run, run.rows.index.get_loc(row_id), self.method)
        return Explanation(saliency, 0.0) if saliency else None


class Draft(NamedTuple):
    """A study that is checked, and still lacks its maps."""

    name: str
    design: Design
    conditions: list[Condition]
    ids: np.ndarray
    """Shaped (texts, conditions): each text's row in each condition's run. The practice texts come last."""


def parse_conditions(
    conditions: Sequence[str | tuple[Any, str]], open_run: Callable[[Any], BaseRun]
) -> list[Condition]:
    """Each is `RUN:METHOD`, or a run and a method."""
    parsed, open_once = [], cache(open_run)
    for condition in [conditions] if isinstance(conditions, str) else conditions:
        run, method = condition.rpartition(":")[::2] if isinstance(condition, str) else condition
        if not run:
            raise UserError(f"A condition is RUN:METHOD, such as demo-plain:shap, not '{condition}'.")
        parsed.append(Condition(open_once(run), method))
    return parsed


def draft_study(database: Database, name: str, conditions: Sequence[Condition], design: Design) -> Draft:
    _require_free(database, name := checked_line(name, "A study's name"))
    for run, method in conditions:
        find_method(method)
        run.require("labels", "A study")
        if run.task.multi_label:
            raise UserError(
                f"A study shows raters one prediction with its map, and the run '{run.name}' has several to a text.",
                "Analyse one label with {target}, and study that run.",
            )
        run.require("model", "A study")
        if reason := (impossible_methods(run) | unsupported_methods(run)).get(method):
            raise UserError(f"In the run '{run.name}', {reason}")
        if method not in possible_methods(run):
            raise UserError(
                f"The run '{run.name}' has no distilled maps yet. To add them, run: {run.command('explain')}"
            )
    if not 2 <= len({one.name for one in conditions}) == len(conditions) <= MAX_CONDITIONS:
        raise UserError(f"A study compares 2 to {MAX_CONDITIONS} different conditions, each a run and a method.")
    if (items := design.texts * len(design.showings(len(conditions)))) > MAX_ITEMS:
        raise UserError(f"That makes {items:,} items, and the limit is {MAX_ITEMS:,}. Take fewer texts or conditions.")
    first = conditions[0].run
    if other := next((one.run for one in conditions if _spellings(one.run, first) is None), None):
        raise UserError(
            f"The run '{first.name}' has the classes {listing(first.classes)}, and '{other.name}' has "
            f"{listing(other.classes)}. Compare models of one task."
        )
    return Draft(name, design, list(conditions), _choose_rows(conditions, design))


def freeze(database: Database, draft: Draft, supply: Supply, advance: Advance) -> Study:
    """Nothing is written until every map is there."""
    design, conditions, first = draft.design, draft.conditions, draft.conditions[0].run
    columns: list[list[Explanation]] = []
    for condition, ids in zip(conditions, draft.ids.T.tolist(), strict=True):
        columns.append([])
        for row_id in ids:
            columns[-1].append(_explanation(condition, row_id, None if design.stored_only else supply))
            advance(1 / draft.ids.size)

    with database.writing() as connection:
        _require_free(connection, draft.name)
        made = {"created": now(), "design": json.dumps(asdict(design)), "release": __version__}
        study = insert(connection, "studies", name=draft.name, **made)
        for number, (run, method) in enumerate(conditions):
            model = run.record.model
            record: dict[str, Any] = {
                "run": run.name,
                "method": method,
                "model": model.name,
                "revision": model.revision,
            }
            record |= {"method_version": METHODS[method].version, "seed": maps_of(run).seed}
            insert(connection, "conditions", study=study, number=number, name=conditions[number].name, **record)
        for text, (ids, found) in enumerate(zip(draft.ids.tolist(), zip(*columns, strict=True), strict=True), start=1):
            row = first.rows.loc[ids[0]]
            insert(
                connection,
                "texts",
                study=study,
                number=text,
                row_key=row_key(row["text"], row["text_pair"], row["file_label"], first.classes),
                text=row["text"],
                text_pair=row["text_pair"],
                label=first.classes[row["label"]],
                practice=text > design.texts,
            )
            shadings = shade([one.saliency for one in found], design.top_words, disguises=_disguises(conditions, text))
            for number, ((run, _), (saliency, _, curves)) in enumerate(zip(conditions, found, strict=True)):
                insert(
                    connection,
                    "maps",
                    study=study,
                    text=text,
                    condition=number,
                    prediction=_classes_of(run, first, "prediction", [ids[number]])[0],
                    shading=json.dumps(shadings[number]),
                    words=json.dumps({"spans": saliency.spans.tolist(), "scores": saliency.scores.tolist()}),
                    comprehensiveness=curves and curves.comprehensiveness,
                )
    return Study(database, draft.name)


def _disguises(conditions: Sequence[Condition], text: int) -> dict[int, int]:
    """The random control looks like each real condition in turn, for a correct and a wrong text at a time."""
    real = [number for number, one in enumerate(conditions) if one.method != RandomControl.key]
    controls = set(range(len(conditions))) - set(real)
    return {number: real[(text - 1) // 2 % len(real)] for number in controls if real}


def _explanation(condition: Condition, row_id: int, supply: Supply | None) -> Explanation:
    run, stored = condition.run, condition.stored(row_id)
    if stored and (stored.curves or supply is None):
        return stored
    assert supply is not None
    return supply(run, run.texts_of(row_id), condition.method, int(run.rows.at[row_id, "prediction"]))


def _choose_rows(conditions: Sequence[Condition], design: Design) -> np.ndarray:
    """Correct and wrong by turns, going by the first run. Its test rows come first, in the order of its sample."""
    runs, first = [one.run for one in conditions], conditions[0].run
    ids = np.column_stack(shared_rows([run.rows for run in runs], design.seed)).astype(np.int64)
    if len(ids) == 0:
        raise UserError("These runs have no text in common. Analyse the same file with each model.")
    usable = np.ones(len(ids), dtype=bool)
    for column in ("label", "prediction")[: 1 + design.agreeing]:
        classes = np.array([_classes_of(run, first, column, of_run) for run, of_run in zip(runs, ids.T, strict=True)])
        usable &= (classes == classes[0]).all(axis=0)
    rows = first.rows.loc[ids[:, 0]].reset_index(drop=True)[usable].drop_duplicates("text_id")
    rows = rows.iloc[np.argsort(rows["split"] != "test", kind="stable")]

    def is_stored(place: int) -> bool:
        return all(one.stored(row_id) for one, row_id in zip(conditions, ids[place].tolist(), strict=True))

    wanted = design.texts + design.practice

    def first_places(*, wrong: bool) -> list[int]:
        places = rows.index[rows["wrong"] == wrong]
        return list(islice(filter(is_stored, places) if design.stored_only else places, wanted))

    correct, wrong = first_places(wrong=False), first_places(wrong=True)
    several = design.agreeing and len({run.name for run in runs}) > 1
    for outcome, found, needed in (("wrong", wrong, wanted // 2), ("correct", correct, wanted - wanted // 2)):
        if len(found) < needed:
            among = " on which the models agree" if several else ""
            among += " with stored maps" if design.stored_only else ""
            disagreeing = ", take those on which they disagree too" if several else ""
            raise UserError(
                f"{count(wanted, 'text')}, practice included, take {count(needed, f'{outcome} prediction')}, and there "
                f"are {len(found)}{among}. Take fewer texts{disagreeing}, or analyse more rows."
            )
    return ids[[(wrong if number % 2 else correct)[number // 2] for number in range(wanted)]]


def _spellings(run: BaseRun, first: BaseRun) -> list[str] | None:
    """A run's classes as the first run spells them, since POSITIVE next to positive would give the model away."""
    if sorted(run.classes) == sorted(first.classes):
        return run.classes
    spelled = {name.casefold(): name for name in first.classes}
    names = [spelled.get(name.casefold(), name) for name in run.classes]
    return names if sorted(names) == sorted(first.classes) else None


def _classes_of(run: BaseRun, first: BaseRun, column: str, ids: Sequence[int]) -> list[str]:
    return np.array(_spellings(run, first), dtype=object)[run.rows.loc[ids, column]].tolist()


def _require_free(source: Database | Connection, name: str) -> None:
    if name in study_names(source):
        raise UserError(f"There is already a study '{name}'. Choose another name, or purge that one.")
