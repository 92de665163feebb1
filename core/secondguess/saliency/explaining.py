"""Explaining a stored run: its seeded sample, its most confident failures, and rows that are asked for."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.analysis import browsing
from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.locked_run import LockedRun, locked_run
from secondguess.analysis.sampling import sample_test_rows
from secondguess.declaring import flags_of
from secondguess.errors import UserError
from secondguess.models.importing import is_function_name
from secondguess.options import Loading
from secondguess.phrasing import count, listing
from secondguess.progress import Advance, Progress, part_of
from secondguess.saliency import scoring
from secondguess.saliency.distilling import Distilling
from secondguess.saliency.explanation import explain_text, measure_text
from secondguess.saliency.faithfulness import CURVE_VARIANTS
from secondguess.saliency.flips import find_flip
from secondguess.saliency.methods import METHODS, find_method
from secondguess.saliency.methods.attention import Attention
from secondguess.saliency.methods.base import UnsupportedError
from secondguess.saliency.methods.control import RandomControl
from secondguess.saliency.methods.distilled import UNTAUGHT, Distilled
from secondguess.saliency.options import ExplainOptions
from secondguess.saliency.results import sample_ids
from secondguess.saliency.stored import (
    HEAD,
    STAGE,
    UNFINISHED,
    impossible_methods,
    maps_of,
    method_figures,
    stored_flip,
    unsupported_methods,
)
from secondguess.saliency.teaching import MOST_TEXTS
from secondguess.store.stages import StageSpec
from secondguess.words import word_spans

FAILURES = 12
"""The first page of Failures."""
FIRST_ROWS = 5
"""Figures are shown after so many rows of the sample, and again each time that their number has doubled."""
TEACHERS_PER_ROW = 8
"""A small sample is asked for to get a quick answer, so the head is then taught on few texts too."""


def explain_run(target: LockedRun, options: ExplainOptions, progress: Progress) -> None:
    """Compute the maps that the run lacks. The model is loaded only if there are any."""
    _Explaining(target, options, progress).carry_out()


def explain_stored(run: BaseRun, options: ExplainOptions, loading: Loading, progress: Progress) -> None:
    """A model's new folder is noted in the run, so that the dashboard finds it too."""
    for key in options.methods or ():
        find_method(key)
    run.require("model", "An explanation")
    _ids_of_rows(run, options.also)
    with locked_run(run, loading, progress) as target:
        is_folder = isinstance(loading.model, str | Path) and Path(loading.model).expanduser().is_dir()
        if is_folder or is_function_name(loading.model):
            target.publish(model=target.run.record.model.model_copy(update={"moved_to": target.runner.model.name}))
        explain_run(target, options, progress)


def _ids_of_rows(run: BaseRun, rows: Sequence[int]) -> pd.Index:
    """From positions in the file."""
    if unknown := sorted(set(rows) - set(run.rows["row"])):
        raise UserError(
            f"The run '{run.name}' has no row {listing(unknown)}.", "Give {also} a row's number on its page."
        )
    return run.rows.index[run.rows["row"].isin(rows)]


class _Explaining:
    def __init__(self, target: LockedRun, options: ExplainOptions, progress: Progress) -> None:
        self._target, self._run, self._options, self._progress = target, target.run, options, progress
        self._seed = self._run.record.seed if options.seed is None else options.seed
        (self._sample,) = sample_test_rows([self._run], options.rows, self._seed)
        self._rationales = scoring.rationales(self._run, self._sample)
        self._left_out: dict[str, str] = {}
        # Every figure is read against the control's, and a method whose maps are all there costs nothing.
        asked = {*(options.methods or METHODS), RandomControl.key}
        self._teaching = self._texts_to_teach_on() if Distilled.key in asked else 0
        if self._teaching or HEAD in target.store:  # These two decide which map is shown first.
            asked |= {Distilled.key} | ({Attention.key} - set(impossible_methods(self._run)))
        elif not options.rows:
            asked.discard(Distilled.key)
        self._asked = [key for key in METHODS if key in asked or self._is_measured(key)]

    def carry_out(self) -> None:
        run, options, sample = self._run, self._options, self._sample
        wanted = min(options.rows, FAILURES) if options.failures is None else options.failures
        failures = browsing.surest_errors(run, wanted)
        others = _ids_of_rows(run, options.also).append(failures)
        order = sample[:FIRST_ROWS].append([others, sample[FIRST_ROWS:]]).unique()
        if 0 < len(sample) < (earlier := method_figures(run).get(RandomControl.key, {}).get("rows", 0)):
            self._progress.say(f"The figures go from {earlier:,} rows to {len(sample):,}. Every map is kept.")
        self._distil()
        self._rebuild_damaged_maps()
        if finished := self._target.store.adopt(self._spec(len(sample))):
            self._left_out = finished.info["left_out"]
        if missing := [row_id for row_id in order if self._lacks_something(row_id)]:
            self._start()
            self._announce(missing)
            with self._progress.task(f"Explaining {count(len(missing), 'row')}") as advance:
                for row_id in missing:
                    self._explain(row_id, part_of(advance, 1 / len(missing)))
                    self._show_early(row_id)
        if len(sample):
            self._aggregate(len(sample))
        if options.methods is None and run.record.model.kind != "chat":
            self._flip([row_id for row_id in others.unique() if stored_flip(run, row_id) is None])
        self._target.publish(**{UNFINISHED: None})

    @property
    def _methods(self) -> list[str]:
        return [key for key in self._asked if key not in self._left_out]

    def _texts_to_teach_on(self) -> int:
        if self._options.rows or not self._options.methods:
            return TEACHERS_PER_ROW * self._options.rows
        return 0 if HEAD in self._target.store else MOST_TEXTS

    def _distil(self) -> None:
        run, options = self._run, self._options
        refusal = (impossible_methods(run) | unsupported_methods(run)).get(Distilled.key)
        if Distilled.key not in self._asked or refusal not in (None, Distilled.refusal(UNTAUGHT)):
            return
        # With no sample of its own, the rows behind the run's figures must still not teach.
        measured = self._sample if options.rows else sample_ids(run)
        work = Distilling(self._target, self._progress, measured, self._teaching, self._seed)
        if work.is_due:
            self._target.publish(**{UNFINISHED: asdict(options)})
            flags = {"rows": options.rows, "failures": 0, "methods": Distilled.key, "seed": self._seed}
            work.carry_out(["explain", *flags_of(flags)])
            self._run = self._target.run

    def _flip(self, ids: list[int]) -> None:
        run = self._run
        if not ids or self._target.runner.model.why_not("words"):
            return
        with self._progress.task(f"Finding the smallest deletions that flip {count(len(ids), 'row')}") as advance:
            for row_id in ids:
                target, step = browsing.class_at_fault(run, row_id), part_of(advance, 1 / len(ids))
                found = find_flip(self._target.runner.model, run.task, run.texts_of(row_id), target, step)
                maps_of(run).put_flip(run.task, target, found)

    def _rebuild_damaged_maps(self) -> None:
        """Those of a row's prediction or label. One of another class is computed when it is next asked for."""
        run, maps = self._run, maps_of(self._run)
        damaged = {path.stem: path for path in maps.damaged()}
        methods = [key for key in METHODS if any(name.startswith(f"{key}-") for name in damaged)]
        for row in run.rows.itertuples() if methods else ():
            texts, predicted = tuple(filter(None, (row.text, row.text_pair))), run.leading_class(row.Index)
            for key, target in product(methods, {predicted, *np.flatnonzero(run.task.tally([row.label])).tolist()}):
                if path := damaged.pop(maps.key(texts, key, target), None):
                    self._progress.say(f"{path} is damaged, so it is computed again.")
                    model = self._target.runner.model
                    found = explain_text(model, texts, maps.method(key), target)
                    maps.put(key, target, measure_text(model, [found], target)[0] if target == predicted else found)
            if not damaged:
                break
        for path in damaged.values():
            self._progress.say(f"{path} is damaged, so it is removed.")
            path.unlink(missing_ok=True)

    def _start(self) -> None:
        model, self._left_out = self._target.runner.model, {}
        for key in self._asked:
            try:
                (method := maps_of(self._run).method(key)).require(model)
                method.prepare()
            except UnsupportedError as error:
                self._left_out[key] = error.message
                self._progress.say(error.message)
        self._target.publish(**{UNFINISHED: asdict(self._options)})

    def _announce(self, ids: list[int]) -> None:
        methods, run = [METHODS[key] for key in self._methods], self._run
        texts = sum(
            len(self._classes(row_id)) * method.most_variants(len(word_spans(" ".join(run.texts_of(row_id)))))
            + CURVE_VARIANTS * (row_id in self._sample)
            for row_id in ids
            for method in methods
        )
        self._target.runner.announce(f"Explaining {count(len(ids), 'row')}", texts)

    def _classes(self, row_id: int) -> list[int]:
        """The prediction first. A rationale is the reason for the label, so it is compared with the label's map."""
        run = self._run
        labelled = [int(run.rows.at[row_id, "label"])] if self._rationales.get(row_id) else []
        return list(dict.fromkeys([run.leading_class(row_id), browsing.class_at_fault(run, row_id), *labelled]))

    def _is_measured(self, method: str) -> bool:
        return len(self._sample) > 0 and not any(self._lacks_something(row_id, [method]) for row_id in self._sample)

    def _lacks_something(self, row_id: int, methods: Sequence[str] | None = None) -> bool:
        texts, (predicted, *labelled) = self._run.texts_of(row_id), self._classes(row_id)
        for key in methods or self._methods:
            found = maps_of(self._run).get(texts, key, predicted)
            if found is None or (row_id in self._sample and found.curves is None):
                return True
            if any(maps_of(self._run).get(texts, key, label) is None for label in labelled):
                return True
        return False

    def _explain(self, row_id: int, advance: Advance) -> None:
        maps, model = maps_of(self._run), self._target.runner.model
        texts, classes = self._run.texts_of(row_id), self._classes(row_id)
        step = part_of(advance, 1 / (len(classes) * len(self._methods) + 1))
        for key, target in ((key, target) for target in classes for key in self._methods):
            if maps.get(texts, key, target) is None:
                maps.put(key, target, explain_text(model, texts, maps.method(key), target, step))
            else:
                step(1.0)
        found = {key: explanation for key in self._methods if (explanation := maps.get(texts, key, classes[0]))}
        unmeasured = {key: one for key, one in found.items() if row_id in self._sample and one.curves is None}
        for key, measured in zip(unmeasured, measure_text(model, [*unmeasured.values()], classes[0]), strict=True):
            maps.put(key, classes[0], measured)
        step(1.0)

    def _show_early(self, row_id: int) -> None:
        """The start of the sample is itself a seeded sample."""
        done = self._sample.get_loc(row_id) + 1 if row_id in self._sample else 0
        shown = self._target.store[STAGE].info["rows"] if STAGE in self._target.store else 0
        is_due = max(2 * shown, FIRST_ROWS) <= done < len(self._sample)
        if is_due and not any(map(self._lacks_something, self._sample[:done])):
            self._aggregate(done)
            self._target.publish()

    def _aggregate(self, rows: int) -> None:
        measure = partial(scoring.measure, self._run, self._sample[:rows], self._methods)
        flags = flags_of({"rows": rows, "failures": 0, "methods": ",".join(self._asked), "seed": self._seed})
        with self._target.store.added_by(["explain", *flags]):
            self._target.store.compute(self._spec(rows), lambda: measure(self._left_out, self._seed))

    def _spec(self, rows: int) -> StageSpec:
        inputs: dict[str, Any] = {
            "rows": rows,
            "seeds": [self._seed, maps_of(self._run).seed],
            "methods": {key: METHODS[key].version for key in self._asked},
        }
        if Distilled.key in self._asked:
            inputs["head"] = maps_of(self._run).head_digest
        return StageSpec(
            STAGE, 1, inputs, (self._target.store["outputs"], self._target.store["rows"]), is_addition=True
        )
