"""Several runs side by side."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from secondguess import metrics
from secondguess.analysis.base_run import VARIANTS, BaseRun
from secondguess.comparison import changes
from secondguess.comparison.lineup import line_up
from secondguess.errors import UserError
from secondguess.estimators import ESTIMATORS
from secondguess.files.outputs import Origin
from secondguess.files.writing import strict_json
from secondguess.messages import Message
from secondguess.phrasing import count, listing, percent, shorten, shorten_start
from secondguess.reporting import notebook
from secondguess.reporting.tables import Table, over_seeds
from secondguess.shift import results as shifts
from secondguess.shift.results import measured_sets

SCORES = {"accuracy": "Accuracy", "macro_f1": "Macro-F1"}
RELIABILITY_BINS = 10
TASKS_IN_WORDS = 2
MODELS_ACROSS = 6
LISTED_CHANGES = 10


class Comparison:
    """Several runs side by side. `secondguess.compare` makes one.

    Attributes
    ----------
    lineup : DataFrame
        Each run's task and model. The seeds of one model are averaged.
    warnings : list of str
        What makes the runs hard to compare.

    Examples
    --------
    >>> secondguess.compare("reviews").estimators().title
    'Estimators'
    """

    def __init__(self, runs: list[BaseRun], *, seeds: bool = True) -> None:
        self.runs = runs
        for run in self.runs:
            run.require("labels", "A comparison")
        self.lineup = line_up(self.runs, seeds=seeds)

    def __repr__(self) -> str:
        return f"Comparison({listing(self.lineup.index)})"

    def _repr_html_(self) -> str:
        return notebook.card("The runs compared", [*self.findings(), *self.warnings], self.scores())

    @property
    def origin(self) -> Origin:
        return Origin.of_all(run.origin for run in self.runs)

    def estimators(self) -> Table:
        """As the SUE paper's Table 2. With one task, a few models stand side by side."""
        keys = dict.fromkeys(key for run in self.runs for key in run.estimators)
        lines = [
            {"model": model, "estimator": run.estimator_name(key), "column": task, "value": 100 * found["e_aurc"]}
            for key in sorted(keys, key=lambda key: [*ESTIMATORS, key].index(key))
            for run, task, model in self._each()
            if (found := run.estimators.get(key))
        ]
        caption = "e-AURC ×100 on the test rows; lower is better. Each model's best is in bold."
        names, values = ["model", "estimator"], pd.DataFrame(lines)
        table = over_seeds("Estimators", caption, values, names, within=["model"], digits=2, best="min")
        if self.lineup["task"].nunique() > 1 or not 1 < self.lineup["model"].nunique() <= MODELS_ACROSS:
            return replace(table, origin=self.origin)
        across = values.assign(column=values["model"])
        turned = over_seeds(table.title, caption, across, ["estimator"], within=[], digits=2, best="min")
        return replace(turned, numbers=table.numbers, origin=self.origin)

    def scores(self) -> Table:
        """As the TATU paper's Table II."""
        several = self.lineup["task"].nunique() > 1
        lines = [
            {"measure": title, "model": model, "column": task, "value": 100 * run.evaluation[key]}
            if several
            else {"measure": "", "model": model, "column": title, "value": 100 * run.evaluation[key]}
            for key, title in SCORES.items()
            for run, task, model in self._each()
        ]
        caption = "Percent, on the test rows; higher is better."
        names, values = ["measure", "model"], pd.DataFrame(lines)
        table = over_seeds("Task score", caption, values, names, within=["measure"], digits=1, best="max")
        return replace(table, origin=self.origin)

    @cached_property
    def shifts(self) -> dict[str, str]:
        """The title of each kind of shifted set that any run has, by key. The commonest comes first."""
        keys = [key for run in self.runs for key in measured_sets(run)]
        titles = {key: found["title"] for run in self.runs[::-1] for key, found in measured_sets(run).items()}
        return {key: titles[key] for key in sorted(titles, key=lambda key: (-keys.count(key), shifts.position_of(key)))}

    def calibration(self, shift: str | None = None) -> Table:
        """As the TATU paper's Table III. `shift` is one of the `shifts`, by default the first."""
        if shift is not None and shift not in self.shifts:
            raise UserError(f"No run has the shifted set '{shift}'. They have {listing(self.shifts) or 'none'}.")
        shift, lines = shift or next(iter(self.shifts), ""), []
        for run, task, model in self._each():
            sides = {"": run.evaluation} | (
                {", shifted": measured_sets(run)[shift]["shifted"]} if shift in measured_sets(run) else {}
            )
            lines += [
                {"task": task, "model": model, "probabilities": name, "column": title + side, "value": figures[key]}
                for side, found in sides.items()
                for variant, name in VARIANTS.items()
                if (figures := found["calibration"].get(variant))
                for key, title in (("ece", "ECE"), ("brier", "Brier"))
            ]
        floors = [run.evaluation["calibration"]["raw"]["ece_floor"] for run in self.runs]
        caption = f"Lower is better, and an ECE of up to {max(floors):.3f} is noise."
        if shift:
            sets = pd.Series(
                {run.name: measured_sets(run)[shift]["texts"] for run in self.runs if shift in measured_sets(run)}
            )
            alike = (sets.groupby(self.lineup["task"]).nunique() <= 1).all()
            caption += f" Shifted: {self.shifts[shift]}{'' if alike else ', which are not the same in every run'}."
        names, values = ["task", "model", "probabilities"], pd.DataFrame(lines)
        table = over_seeds("Calibration", caption, values, names, within=["task"], digits=3, best="min")
        return replace(table, origin=self.origin)

    def changes(self, first: str | None = None, second: str | None = None) -> pd.DataFrame:
        """The rows that one run has `fixed` or `broken` of another's. By default, the second of the first."""
        one, other = self.pair(first, second)
        return changes.changed_rows(one, other, changes.shared_rows(one, other))

    def changes_table(self, first: str | None = None, second: str | None = None) -> Table:
        """The surest few of the `changes` each way. Its `numbers` are all of them."""
        one, other = self.pair(first, second)
        rows = changes.changed_rows(one, other, shared := changes.shared_rows(one, other))
        few = rows.groupby("change").head(LISTED_CHANGES).sort_values("change", ascending=False, kind="stable")
        texts = [
            shorten(" ‖ ".join(filter(None, both)), 160) for both in zip(few["text"], few["text_pair"], strict=True)
        ]
        columns = [few["change"], texts, few["label"], few["first_prediction"], few["second_prediction"]]
        cells = pd.DataFrame(zip(*columns, strict=True), columns=["Change", "Text", "True", one.name, other.name])
        return Table(
            "Fixed and broken", cells, rows, 2, caption=changes.finding(one, other, shared), origin=self.origin
        )

    def pair(self, first: str | None = None, second: str | None = None) -> tuple[BaseRun, BaseRun]:
        runs = {run.name: run for run in self.runs}
        first = first or next((name for name in runs if name != second), None)
        second = second or next((name for name in runs if name != first), None)
        if first not in runs or second not in runs or first == second:
            raise UserError(f"Changes are between two different runs of {listing(runs)}.")
        return runs[first], runs[second]

    def risk_curves(self, estimator: str | None = None) -> pd.DataFrame:
        """Under one estimator, or under each run's recommended one."""
        tables = []
        for run, series in self._series():
            if (key := estimator or run.recommendation.estimator) in run.estimators:
                name = series if estimator else f"{shorten_start(series, 34)}: {run.estimator_name(key)}"
                tables.append(run.risk_coverage(key).assign(run=run.name, series=name))
        return pd.concat(tables, ignore_index=True)

    def reliability_curves(self) -> pd.DataFrame:
        tables = []
        for run, series in self._series():
            confidence, wrong = (run.rows[name].to_numpy()[run.is_test] for name in ("confidence", "wrong"))
            table = metrics.reliability_table(confidence, ~wrong, bins=RELIABILITY_BINS, binning="mass")
            tables.append(table[["confidence", "accuracy", "rows"]].assign(run=run.name, series=series))
        return pd.concat(tables, ignore_index=True)

    def findings(self) -> list[str]:
        areas = self.estimators().numbers
        winners = areas.loc[areas.groupby(["model", "column"])["mean"].idxmin(), "estimator"].value_counts()
        pairs, tasks = int(winners.sum()), self.lineup["task"].nunique()
        things = "models" if tasks == 1 else "tasks" if tasks == pairs else "pairs of model and task"
        leaders = winners.index[winners == winners.iloc[0]].tolist()
        scope = (
            f" for {'each' if winners.iloc[0] == pairs else winners.iloc[0]} of the {pairs} {things}"
            if pairs > 1
            else ""
        )
        sentences = [f"{' and '.join(leaders)} {'each have' if len(leaders) > 1 else 'has'} the lowest e-AURC{scope}."]
        accuracy = pd.Series({run.name: run.evaluation["accuracy"] for run in self.runs})
        means = accuracy.groupby([self.lineup["task"], self.lineup["model"]], sort=False).mean()
        for task, models in list(means.groupby(level=0, sort=False))[:TASKS_IN_WORDS][::-1]:
            if len(ranked := models.droplevel(0).nlargest(2)) > 1:
                (best, top), (runner_up, next_best) = ranked.items()
                found = f"{best} is the most accurate: {percent(top)}, against {percent(next_best)} for {runner_up}"
                if percent(top) == percent(next_best):
                    found = f"{best} and {runner_up} are equally accurate, at {percent(top)}"
                sentences.insert(0, f"On {task}, {found}.")
        return sentences

    @cached_property
    def warnings(self) -> list[str]:
        found, tasks = [], self.lineup["task"]
        tested = {run.name: np.sort(run.identities[run.is_test]) for run in self.runs}
        if tasks.nunique() > 1:
            found.append(
                f"These runs are on {tasks.nunique()} different sets of data, so their test rows differ. Compare "
                "figures only within one."
            )
        differing = [
            (one, other)
            for one, other in combinations(tested, 2)
            if tasks[one] == tasks[other] and not np.array_equal(tested[one], tested[other])
        ]
        for one, other in differing[:1]:
            common = len(np.intersect1d(tested[one], tested[other]))
            more = (
                f", and so do those of {count(len(differing) - 1, 'more pair')} of runs" if len(differing) > 1 else ""
            )
            found.append(
                Message(
                    f"The test rows of {one} and {other} differ: they share {common:,} of {len(tested[one]):,} and "
                    f"{len(tested[other]):,}{more}. Part of a difference in their figures is that of the rows.",
                    "Analyse them with one {seed}, or give the file a split column.",
                    code="different_rows",
                )
            )
        unfinished = [run.name for run in self.runs if run.record.pending]
        return found + ([f"Some estimators are still to come in {listing(unfinished)}."] if unfinished else [])

    def summary(self, shift: str | None = None) -> dict[str, Any]:
        """What `--json` prints."""
        found = {"estimators": self.estimators(), "scores": self.scores(), "calibration": self.calibration(shift)}
        tables = {name: table.numbers.to_dict("records") for name, table in found.items()}
        lineup = self.lineup.reset_index(names="run").to_dict("records")
        return strict_json({"runs": lineup, **tables, "findings": self.findings(), "warnings": self.warnings})

    def _each(self) -> Iterator[tuple[BaseRun, str, str]]:
        return zip(self.runs, self.lineup["task"], self.lineup["model"], strict=True)

    def _series(self) -> Iterator[tuple[BaseRun, str]]:
        tasks, models = (self.lineup[name].nunique() > 1 for name in ("task", "model"))
        for run, task, model in self._each():
            yield run, ", ".join(([task] if tasks else []) + ([model] if models or not tasks else []))
