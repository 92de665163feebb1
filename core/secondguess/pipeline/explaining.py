"""Explaining a stored run: its seeded sample, its most confident failures, and rows that are asked for."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from secondguess import limits
from secondguess.arrays import use_plain_numbers
from secondguess.data.labels import NO_CLASS
from secondguess.errors import UserError
from secondguess.phrasing import count, listing
from secondguess.pipeline import saliency_scoring
from secondguess.pipeline.stored_run import OpenRun, model_of, opened
from secondguess.progress import Advance, Progress, part_of
from secondguess.runs import browsing
from secondguess.runs.run import Run
from secondguess.runs.sampling import sample_test_rows
from secondguess.runs.stages import StageSpec
from secondguess.saliency import METHODS, find_method
from secondguess.saliency.base import UnsupportedError
from secondguess.saliency.control import RandomControl
from secondguess.saliency.explanation import explain_text, measure_text

MAX_ROWS = 10_000
FAILURES = 12
"""The first page of Failures."""
FIRST_ROWS = 5
"""Figures are shown after so many rows of the sample, and again each time that their number has doubled."""


@dataclass(frozen=True)
class ExplainOptions:
    """What is None follows from the rest: all methods, the run's seed, and no more failures than rows."""

    rows: int
    failures: int | None = None
    methods: Sequence[str] | None = None
    also: Sequence[int] = ()
    seed: int | None = None

    def __post_init__(self) -> None:
        use_plain_numbers(self)
        for what, number in (("rows", self.rows), ("failures", self.failures or 0)):
            if not isinstance(number, int) or not 0 <= number <= MAX_ROWS:
                raise UserError(f"The number of {what} to explain must be from 0 to {MAX_ROWS:,}, not {number}.")
        if self.seed is not None:
            limits.require_seed(self.seed)
        for key in self.methods or ():
            find_method(key)


def explain_run(target: OpenRun, options: ExplainOptions, progress: Progress) -> None:
    """Compute the maps that the run lacks. The model is loaded only if there are any."""
    _Explaining(target, options, progress).carry_out()


def explain_stored(
    run: Run,
    options: ExplainOptions,
    progress: Progress,
    *,
    model: Any = None,
    tokenizer: Any = None,
    device: str = "auto",
    trust_remote_code: bool = False,
) -> Run:
    """A model's new folder is noted in the run, so that the dashboard finds it too."""
    run.require("model", "An explanation")
    _ids_of_rows(run, options.also)
    source = None if model is None else model_of(run, model, tokenizer)
    with opened(run, source, progress, device=device, trust_remote_code=trust_remote_code) as target:
        if source and isinstance(model, str | Path) and Path(model).expanduser().is_dir():
            target.publish(model=target.run.manifest["model"] | {"moved_to": source.name})
        explain_run(target, options, progress)
    return Run(run.folder)


def _ids_of_rows(run: Run, rows: Sequence[int]) -> pd.Index:
    """From positions in the file."""
    if unknown := sorted(set(rows) - set(run.rows["row"])):
        raise UserError(f"The run '{run.name}' has no row {listing(unknown)}. Give --also a row's number on its page.")
    return run.rows.index[run.rows["row"].isin(rows)]


class _Explaining:
    def __init__(self, target: OpenRun, options: ExplainOptions, progress: Progress) -> None:
        self._target, self._run, self._options, self._progress = target, target.run, options, progress
        self._seed = self._run.manifest["seed"] if options.seed is None else options.seed
        (self._sample,) = sample_test_rows([self._run], options.rows, self._seed)
        self._rationales = saliency_scoring.rationales(self._run, self._sample)
        self._left_out: dict[str, str] = {}
        # Every figure is read beside the control's, and a method whose maps are all there costs nothing.
        asked = (*(options.methods or METHODS), RandomControl.key)
        self._asked = [key for key in METHODS if key in asked or self._is_measured(key)]

    def carry_out(self) -> None:
        run, options, sample = self._run, self._options, self._sample
        wanted = min(options.rows, FAILURES) if options.failures is None else options.failures
        failures = browsing.surest_errors(run, wanted)
        others = _ids_of_rows(run, options.also).append(failures)
        order = sample[:FIRST_ROWS].append([others, sample[FIRST_ROWS:]]).unique()
        if 0 < len(sample) < (earlier := run.saliency.get(RandomControl.key, {}).get("rows", 0)):
            self._progress.say(f"The figures go from {earlier:,} rows to {len(sample):,}. Every map is kept.")
        self._rebuild_damaged_maps()
        if finished := self._target.store.adopt(self._spec(len(sample))):
            self._left_out = finished.info["left_out"]
        if missing := [row_id for row_id in order if self._lacks_something(row_id)]:
            self._start()
            with self._progress.task(f"Explaining {count(len(missing), 'row')}") as advance:
                for row_id in missing:
                    self._explain(row_id, part_of(advance, 1 / len(missing)))
                    self._show_early(row_id)
        if len(sample):
            self._aggregate(len(sample))
        self._target.publish(explaining=None)

    @property
    def _methods(self) -> list[str]:
        return [key for key in self._asked if key not in self._left_out]

    def _rebuild_damaged_maps(self) -> None:
        """Those of a row's prediction or label. One of another class is computed when it is next asked for."""
        run, maps = self._run, self._run.maps
        damaged = {path.stem: path for path in maps.damaged()}
        methods = [key for key in METHODS if any(name.startswith(f"{key}-") for name in damaged)]
        for row in run.rows.itertuples() if methods else ():
            texts, predicted = tuple(filter(None, (row.text, row.text_pair))), int(row.prediction)
            for key, target in product(methods, {predicted, int(row.label)} - {NO_CLASS}):
                if path := damaged.pop(maps.key(texts, key, target), None):
                    self._progress.say(f"{path} is damaged, so it is computed again.")
                    classifier = self._target.model.classifier
                    found = explain_text(classifier, texts, find_method(key, seed=maps.seed), target)
                    maps.put(
                        key, target, measure_text(classifier, [found], target)[0] if target == predicted else found
                    )
            if not damaged:
                break
        for path in damaged.values():
            self._progress.say(f"{path} is damaged, so it is removed.")
            path.unlink(missing_ok=True)

    def _start(self) -> None:
        classifier, self._left_out = self._target.model.classifier, {}
        for key in self._asked:
            try:
                (method := find_method(key)).require(classifier)
                method.prepare()
            except UnsupportedError as error:
                self._left_out[key] = str(error)
                self._progress.say(str(error))
        self._target.publish(explaining=asdict(self._options))

    def _classes(self, row_id: int) -> list[int]:
        """The prediction first. A rationale is the reason for the label, so it is compared with the label's map."""
        row = self._run.rows.loc[row_id]
        return [int(row["prediction"])] + [int(row["label"])] * bool(row["wrong"] and self._rationales.get(row_id))

    def _is_measured(self, method: str) -> bool:
        return len(self._sample) > 0 and not any(self._lacks_something(row_id, [method]) for row_id in self._sample)

    def _lacks_something(self, row_id: int, methods: Sequence[str] | None = None) -> bool:
        texts, (predicted, *labelled) = self._run.texts_of(row_id), self._classes(row_id)
        for key in methods or self._methods:
            found = self._run.maps.get(texts, key, predicted)
            if found is None or (row_id in self._sample and found.curves is None):
                return True
            if any(self._run.maps.get(texts, key, label) is None for label in labelled):
                return True
        return False

    def _explain(self, row_id: int, advance: Advance) -> None:
        maps, classifier = self._run.maps, self._target.model.classifier
        texts, classes = self._run.texts_of(row_id), self._classes(row_id)
        step = part_of(advance, 1 / (len(classes) * len(self._methods) + 1))
        for key, target in ((key, target) for target in classes for key in self._methods):
            if maps.get(texts, key, target) is None:
                maps.put(key, target, explain_text(classifier, texts, find_method(key, seed=maps.seed), target, step))
            else:
                step(1.0)
        found = {key: explanation for key in self._methods if (explanation := maps.get(texts, key, classes[0]))}
        unmeasured = {key: one for key, one in found.items() if row_id in self._sample and one.curves is None}
        for key, measured in zip(unmeasured, measure_text(classifier, [*unmeasured.values()], classes[0]), strict=True):
            maps.put(key, classes[0], measured)
        step(1.0)

    def _show_early(self, row_id: int) -> None:
        """The start of the sample is itself a seeded sample."""
        done = self._sample.get_loc(row_id) + 1 if row_id in self._sample else 0
        shown = self._target.store["saliency"].info["rows"] if "saliency" in self._target.store else 0
        is_due = max(2 * shown, FIRST_ROWS) <= done < len(self._sample)
        if is_due and not any(map(self._lacks_something, self._sample[:done])):
            self._aggregate(done)
            self._target.publish()

    def _aggregate(self, rows: int) -> None:
        measure = partial(saliency_scoring.measure, self._run, self._sample[:rows], self._methods)
        flags = [f"--rows={rows}", "--failures=0", f"--methods={','.join(self._asked)}", f"--seed={self._seed}"]
        with self._target.store.added_by(["explain", *flags]):
            self._target.store.compute(self._spec(rows), lambda: measure(self._left_out, self._seed))

    def _spec(self, rows: int) -> StageSpec:
        inputs = {
            "rows": rows,
            "seeds": [self._seed, self._run.maps.seed],
            "methods": {key: METHODS[key].version for key in self._asked},
        }
        return StageSpec("saliency", 1, inputs, (self._target.store["outputs"], self._target.store["rows"]))
