"""A stored analysis, read without a model. It hands each question to the package that can answer it."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from secondguess.analysis import atoms, features, geometry, reports, slices
from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.stray_answers import stray_answers
from secondguess.briefing.summary import Summary
from secondguess.diagnosis.results import Problems
from secondguess.messages import plain_strings
from secondguess.models.saliency_map import SaliencyMap
from secondguess.reporting import notebook
from secondguess.saliency import drivers
from secondguess.saliency import stored as stored_maps
from secondguess.saliency.flips import Flip
from secondguess.shift import results as shift_results
from secondguess.sweeps import results as sweep_results


class Run(BaseRun):
    """The results in one run folder.

    Files are read as they are needed, so open a run again after analysing it anew. `summary()` gives the figures,
    `to_frame()` the rows, and `manifest` the settings.

    Parameters
    ----------
    folder : str or Path
        The run's folder. `secondguess.show` opens a run by its name instead.

    Examples
    --------
    >>> run = secondguess.Run("cached_runs/reviews")
    >>> run.classes, run.status
    (['negative', 'neutral', 'positive'], 'complete')
    """

    def _repr_html_(self) -> str:
        return notebook.cell(Summary(self).html())

    @property
    def manifest(self) -> dict[str, Any]:
        """How the run was made, as a dictionary with the keys of manifest.json."""
        return self.record.model_dump(mode="json")

    @property
    def status(self) -> str:
        """`complete`, `running`, or `stopped` with stages still to do."""
        return features.status_of(self)

    def summary(self) -> dict[str, Any]:
        """What `--json` prints. The metrics are fractions, measured on the test split."""
        return plain_strings(features.summarise(self))

    def verify(self, *, thorough: bool = False) -> None:
        """Raise an error that names a damaged file. `thorough` also reads larger files, and the saliency maps."""
        super().verify(thorough=thorough)
        for feature in features.features() if thorough else ():
            feature.verify(self)

    def _added_columns(self) -> dict[str, pd.Series]:
        added = {name: column for feature in features.features() for name, column in feature.columns(self).items()}
        return added | ({"answer": stray_answers(self)} if self.record.model.kind == "chat" else {})

    @property
    def estimator_table(self) -> pd.DataFrame:
        """A line for each estimator, best first, with its metrics on the test split and their intervals."""
        self.require("labels", "A table of the estimators")
        return reports.estimator_numbers(self)

    @property
    def class_table(self) -> pd.DataFrame:
        """Each class's precision and recall on the test split."""
        self.require("labels", "A table of the classes")
        return reports.class_table(self).copy()

    @property
    def problems(self) -> Problems:
        """The confirmed problems, worst first, each with its cause and what to do."""
        return Problems(self)

    @property
    def atoms(self) -> pd.DataFrame:
        """A line for each of SUE's atoms, ranked by its `excess_errors` on the calibration rows.

        The `error_rate`, from `low` to `high`, is on the held-out dev and test rows, where it is `confirmed` or not.
        """
        return atoms.atom_table(self)

    @property
    def slices(self) -> pd.DataFrame:
        """A line for each set of test rows that was tried, with those that are `weak` beyond chance first."""
        return slices.slice_table(self)

    def embedding_map(self, layout: geometry.Layout = "pca") -> pd.DataFrame:
        """Each row's `x` and `y` on a flat map of the embeddings, by `pca` or `tsne`."""
        return geometry.project(self, layout)

    @property
    def saliency(self) -> dict[str, dict[str, Any]]:
        """Each saliency method's figures on the seeded sample of test rows, by key."""
        return stored_maps.method_figures(self)

    def saliency_map(self, position: int, method: str, *, target: str | None = None) -> SaliencyMap | None:
        """The stored map of the row at this position, for the class `target` or the prediction. `explain` adds them."""
        return stored_maps.stored_map(self, position, method, target=target)

    @property
    def driving_words(self) -> pd.DataFrame:
        """Each `word` that drives several `rows` to a predicted `class`, with its `errors`. `explain` adds them."""
        return drivers.driver_table(self).copy()

    def smallest_deletion(self, position: int) -> Flip | None:
        """The fewest words whose deletion changes this row's prediction, if `explain` has looked for them."""
        return stored_maps.stored_flip(self, self.rows.index[position])

    @property
    def shifts(self) -> dict[str, dict[str, Any]]:
        """The results on each set of shifted texts, by key."""
        return shift_results.measured_sets(self)

    def shifted_rows(self, key: str) -> pd.DataFrame:
        """The texts of one of the `shifts`, with their predictions and scores and the rows that they came from."""
        return shift_results.shifted_rows(self, key)

    @property
    def sweep(self) -> pd.DataFrame:
        """A line for each setting that `sweep` tried, with its e-AURC on dev and test, or why it was `skipped`."""
        return sweep_results.cell_table(self)


Runs = str | Run | Sequence[str | Run]
