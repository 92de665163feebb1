"""A stored analysis, read without a model."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from secondguess.analysis.recommendation import Recommendation, recommend
from secondguess.caching import cached
from secondguess.data.formats.writers import free_names
from secondguess.data.splits import in_use
from secondguess.errors import UserError
from secondguess.estimators import estimator_name
from secondguess.files.outputs import Origin
from secondguess.files.permissions import narrowest, readers_of
from secondguess.files.records import UNREADABLE
from secondguess.models.batch import Texts
from secondguess.models.info import TRANSFORMERS_KINDS
from secondguess.models.saliency_map import SaliencyMap
from secondguess.multi_label import stored_task
from secondguess.phrasing import listing
from secondguess.store.commands import words_on, workspace_flag
from secondguess.store.manifest import MANIFEST, RunPart, analysis_damaged, read_manifest, verify_backup
from secondguess.store.stages import Stage, StageStore
from secondguess.store.workspace import Folder, Workspace
from secondguess.words import count_words

SMALL_BYTES, THOROUGH_BYTES = 2 << 20, 64 << 20
"""The largest file whose content is checked when a run is opened, and by `show`."""

VARIANTS = {"raw": "Raw", "scaled": "Temperature-scaled", "head_dropout": "Head dropout", "tatu": "TATU"}
"""The ways to turn a model's outputs into probabilities."""
NEEDS: dict[RunPart, tuple[str, str]] = {
    "labels": ("labels", "Label some of the rows, and analyse those."),
    "model": ("a model", "Its outputs were imported. Analyse the model itself with: secondguess analyze MODEL DATA"),
    "texts": ("the texts", "Import it again with an array called text."),
    "embeddings": ("embeddings", "Analyse a model that gives them, or import an array called embeddings."),
}
"""What a run may lack, and how to get it."""


class BaseRun:
    """The rows, outputs and scores that every run has. The features build on this, and `Run` adds their answers.

    Files are read as they are needed, so a run must be opened again after it has been analysed anew.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.name = self.folder.name
        self.record = read_manifest(self.folder)
        self.classes = self.record.classes
        try:
            self._stages = {name: Stage(self.folder, name, record) for name, record in self.record.stages.items()}
            self.evaluation = self._stages["evaluation"].info
            self.task = stored_task(self.classes, self._stages["outputs"].info, self.evaluation)
            self.split_sizes: dict[str, int] = self._stages["rows"].info["split_sizes"]
        except UNREADABLE as error:
            raise analysis_damaged(self.folder, self.folder / MANIFEST) from error
        for stage in self._stages.values():
            if not stage.record.is_addition:  # The command that rebuilds an addition has to open the run.
                stage.verify(SMALL_BYTES)

    @classmethod
    def open(cls, run: "str | Self", workspace: Folder = None, *, whole: bool = False) -> Self:
        """By its name. Unless it must be `whole`, damage is let pass that the command of an addition rebuilds."""
        opened = cls(Workspace(workspace).existing_folder(run)) if isinstance(run, str) else run
        if whole:
            opened.verify()
        return opened

    @classmethod
    def open_each(
        cls, runs: "str | Self | Iterable[str | Self]", workspace: Folder, *, whole: bool = False
    ) -> list[Self]:
        """From one run or from several."""
        several = runs if isinstance(runs, Iterable) and not isinstance(runs, str) else [runs]
        return [cls.open(run, workspace, whole=whole) for run in several]

    def reopened(self) -> Self:
        """The run as it now stands on disk."""
        return type(self)(self.folder)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.folder)!r})"

    @property
    @cached()
    def estimators(self) -> dict[str, dict[str, Any]]:
        """Each computed estimator's metrics on the test split, by key."""
        return {key: stage.info for key, stage in self.stages_of("metrics").items()}

    @property
    @cached()
    def recommendation(self) -> Recommendation:
        """The `estimator` to use, chosen without the test rows, and the `dev_e_aurc` of each."""
        dev = in_use(self.rows, "dev")
        known = dev | in_use(self.rows, "calibration")
        scores = {key: self.scores[key].to_numpy()[known] for key in self.scores}
        wrong, groups = (self.rows[name].to_numpy()[known] for name in ("wrong", "group"))
        return recommend(scores, wrong, groups, dev[known], is_imported=not self.has("model"))

    @property
    def is_tatu(self) -> bool:
        """Whether the model was trained as TATU. For any other, its triplet is head dropout and raw attention."""
        return self.record.model.method == "tatu"

    @property
    def variants(self) -> list[str]:
        """The kinds of `probabilities` that this run has."""
        return [
            name
            for name, figures in self.evaluation["calibration"].items()
            if figures or (name != "scaled" and not self.has("labels"))
        ]

    @property
    def calibrated_variant(self) -> str:
        """The best calibrated of its `variants`."""
        return next(variant for variant in ("tatu", "scaled", "raw") if variant in self.variants)

    @property
    def calibrated_temperature(self) -> float:
        temperatures = {"raw": 1.0, "scaled": self.evaluation["temperature"], "tatu": self.record.model.temperature}
        return temperatures[self.calibrated_variant]

    @property
    def runs_own_code(self) -> bool:
        """Whether its model needs code that only a command can consent to, each time."""
        return self.record.settings.trust_remote_code and self.record.model.kind in TRANSFORMERS_KINDS

    def has(self, part: RunPart) -> bool:
        return part not in self.record.lacks

    def require(self, part: RunPart, needer: str) -> None:
        if not self.has(part):
            raise UserError(f"{needer} needs {NEEDS[part][0]}, and the run '{self.name}' has none. {NEEDS[part][1]}")

    def estimator_name(self, key: str) -> str:
        return estimator_name(key, is_tatu=self.is_tatu)

    def stage(self, name: str) -> Stage:
        return self._stages[name]

    def has_stage(self, name: str) -> bool:
        return name in self._stages

    def stages_of(self, kind: str) -> dict[str, Stage]:
        """The stages that are called `KIND.KEY`, by key."""
        return {name.partition(".")[2]: stage for name, stage in self._stages.items() if name.startswith(f"{kind}.")}

    def store(self) -> StageStore:
        return StageStore(self.folder, self._stages)

    def verify(self, *, thorough: bool = False) -> None:
        """Raise an error that names a damaged file. `thorough` also reads larger files."""
        for stage in self._stages.values():
            stage.verify(THOROUGH_BYTES if thorough else SMALL_BYTES)
        verify_backup(self.folder)

    def command(self, name: str, *flags: str) -> str:
        """A command on this run, as it can be typed in any folder."""
        return shlex.join(words_on(self.name, [name, *flags, workspace_flag(self.folder.resolve())]))

    @property
    def origin(self) -> Origin:
        """What an output of this run must not replace, and who may read it."""
        data = self.record.data
        sources = [Path(source) for source in (data.source, *data.other_sources)]
        sources = [path for path in sources if path.is_absolute() and os.path.exists(path)]  # noqa: PTH110
        readers = narrowest(map(readers_of, [self.folder / MANIFEST, *sources]))
        return Origin((*sources, self.folder / MANIFEST, self.folder / "stages"), readers)

    def to_frame(self) -> pd.DataFrame:
        """The table that `export` writes. A column of the file whose name is taken gains `file_` in front."""
        frame = self.named_rows(self.rows.index)[
            ["row", "split", "text", "text_pair", "label", "prediction", "confidence"]
        ]
        frame = frame.assign(text=frame["text"] if self.has("texts") else None, label=frame["label"].replace("", None))
        frame = frame.assign(text_pair=frame["text_pair"].replace("", None)).join(self.scores.add_prefix("u_"))
        frame = frame.assign(**self._added_columns())
        other = self.other_columns.set_axis(free_names(self.other_columns, frame), axis=1)
        return pd.concat([frame, other], axis=1).reset_index(drop=True)

    def _added_columns(self) -> dict[str, pd.Series]:
        return {}

    @property
    @cached()
    def logits(self) -> np.ndarray:
        """Shaped (rows, classes), in the order of `to_frame()`."""
        return np.array(self._stages["outputs"].array("logits"))

    @property
    @cached()
    def embeddings(self) -> np.ndarray:
        """Shaped (rows, width), in the order of `to_frame()`, and read from disk as needed."""
        self.require("embeddings", "This")
        return self._stages["outputs"].array("embeddings")

    def probabilities(self, *, scaled: bool = False, variant: str | None = None) -> np.ndarray:
        """The model's own, after temperature scaling if `scaled`, or another of the run's `variants`."""
        variant = variant or ("scaled" if scaled else "raw")
        return self.variant_of("outputs" if variant in ("raw", "scaled") else "head", variant)

    def variant_of(self, stage: str, variant: str, positions: Any = slice(None)) -> np.ndarray:
        """One kind of probabilities, from a stage that holds logits or the head's means."""
        if variant == "scaled" and self.evaluation["temperature"] is None:
            raise UserError("This run has too few calibration rows to fit a temperature.")
        if variant not in self.variants:
            raise UserError(f"The run '{self.name}' has no '{variant}' probabilities. It has {listing(self.variants)}.")
        if variant not in ("raw", "scaled"):
            return np.array(self._stages[stage].array(variant)[positions])
        temperature = self.evaluation["temperature"] if variant == "scaled" else 1.0
        return self.task.probabilities(self._stages[stage].array("logits")[positions], temperature)

    @property
    def why_no_attention(self) -> str | None:
        outputs = self._stages["outputs"]
        return None if outputs.has_array("attention") else outputs.info["why_no_attention"]

    def attention(self, position: int) -> SaliencyMap:
        """The attention saliency of the row at this position in `to_frame()`."""
        if reason := self.why_no_attention:
            raise UserError(f"The run '{self.name}' has no attention maps: {reason}.")
        return self.stored_shares("outputs", "attention", position)

    def stored_shares(self, stage: str, array: str, position: int) -> SaliencyMap:
        """A row's map, from a stage that has one for every row."""
        ranges, spans, scores = self._word_arrays(stage, array)
        words = slice(*ranges[position])
        return SaliencyMap(
            self.texts_of(self.rows.index[position]), np.array(spans[words]), np.array(scores[words], float)
        )

    def texts_of(self, row_id: int) -> Texts:
        return tuple(filter(None, (self.rows.at[row_id, "text"], self.rows.at[row_id, "text_pair"])))

    @property
    def has_pairs(self) -> bool:
        return self.record.data.columns.pair is not None

    def risk_coverage(self, estimator: str) -> pd.DataFrame:
        """The `risk` at each `coverage` on the test split, thinned for drawing. `"oracle"` is the best possible."""
        self.require("labels", "A risk-coverage curve")
        if estimator == "oracle":
            return self._stages["evaluation"].table("oracle_curve")
        self.require_estimator(estimator)
        return self._stages[f"metrics.{estimator}"].table("curve")

    @property
    @cached()
    def rows(self) -> pd.DataFrame:
        """By id, each row's text, split and `confidence`, and its `label` and `prediction` as the `task` has them."""
        rows = self._stages["rows"].table("rows")
        predictions = self._stages["evaluation"].table("predictions").set_axis(rows.index)
        truncated = np.array(self._stages["outputs"].array("truncated"))
        wrong = self.task.errors(predictions["prediction"].to_numpy(), rows["label"].to_numpy())
        return rows.join(predictions).assign(wrong=wrong, truncated=truncated)

    def row_title(self, row_id: int) -> str:
        """With a file for each split, a number comes once in each."""
        title = f"Row {self.rows.at[row_id, 'row']}"
        return title if self._has_one_file else f"{title} of {self.rows.at[row_id, 'split']}"

    def named_rows(self, ids: pd.Index) -> pd.DataFrame:
        """These `rows`, with the classes by name."""
        rows = self.rows.loc[ids]
        return rows.assign(label=self.task.names(rows["label"]), prediction=self.task.names(rows["prediction"]))

    def leading_class(self, row_id: int) -> int:
        """The one that the row's saliency is measured for."""
        return int(self.task.leading(self.logits[[self.rows.index.get_loc(row_id)]])[0])

    @property
    @cached()
    def is_test(self) -> np.ndarray:
        """Which of the `rows` the metrics are measured on."""
        return (self.rows["split"] == "test").to_numpy()

    @property
    @cached()
    def identities(self) -> np.ndarray:
        """A number for each of the `rows` that is the same in any run."""
        return identities_of(self.rows[["text", "text_pair", "file_label"]])

    @property
    def is_spare(self) -> np.ndarray:
        """Which of the `rows` nothing is fitted or measured on, such as those that the model was trained on."""
        return np.asarray(self.rows.get("spare", np.zeros(len(self.rows), dtype=bool)))

    @property
    @cached()
    def other_columns(self) -> pd.DataFrame:
        """The file's remaining columns, by id."""
        stage = self._stages["rows"]
        return stage.table("other") if stage.has_table("other") else pd.DataFrame(index=self.rows.index)

    @property
    @cached()
    def scores(self) -> pd.DataFrame:
        """Each estimator's uncertainty, by id."""
        scores = {key: np.array(self._stages[f"scores.{key}"].array("scores")) for key in self.estimators}
        return pd.DataFrame(scores, index=self.rows.index)

    @property
    @cached()
    def sue_terms(self) -> pd.DataFrame:
        """Each active `atom` of each row, by id, with its `weight` and its `contribution` to the SUE score."""
        self.require_estimator("sue")
        terms = self._stages["scores.sue"].table("terms")
        return terms.set_axis(self.rows.index[terms.pop("row")]).sort_index(kind="stable")

    @property
    @cached()
    def lengths(self) -> pd.Series:
        """The words in each row's text and pair, by id."""
        return self.rows["text"].map(count_words) + self.rows["text_pair"].map(count_words)

    @property
    @cached()
    def _has_one_file(self) -> bool:
        return self.rows["row"].is_unique

    @cached(2)
    def _word_arrays(self, stage: str, scores: str) -> list[np.ndarray]:
        return [np.asarray(self._stages[stage].array(name)) for name in ("word_ranges", "word_spans", scores)]

    def require_estimator(self, estimator: str) -> None:
        if estimator not in self.estimators:
            raise UserError(f"The run '{self.name}' has no estimator '{estimator}'. It has {listing(self.estimators)}.")


def identities_of(rows: pd.DataFrame) -> np.ndarray:
    """A number for each row that depends on its cells alone. Repeats are told apart by their turn."""
    hashes = pd.util.hash_pandas_object(rows, index=False)
    turns = hashes.to_frame("row").assign(turn=hashes.groupby(hashes).cumcount())
    return pd.util.hash_pandas_object(turns, index=False).to_numpy()
