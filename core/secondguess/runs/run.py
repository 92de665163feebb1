"""A stored analysis, read without a model."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.arrays import softmax
from secondguess.data.labels import class_position
from secondguess.decision_rule import Rule
from secondguess.errors import UserError
from secondguess.estimators import estimator_name
from secondguess.model.long_texts import MAX_WINDOWS
from secondguess.outputs import Origin
from secondguess.permissions import narrowest, readers_of
from secondguess.phrasing import listing
from secondguess.runs import atoms, geometry, recommendation, shifts, slices, sweeps
from secondguess.runs.activity import read_activity
from secondguess.runs.export import free_names
from secondguess.runs.manifest import MANIFEST, NEEDS, Part, analysis_damaged, read_manifest, verify_backup
from secondguess.runs.maps import MapStore
from secondguess.runs.memory import shared_property
from secondguess.runs.stages import Stage, StageStore
from secondguess.runs.summary import summarise
from secondguess.saliency import find_method, method_name
from secondguess.saliency.explanation import Texts
from secondguess.saliency.maps import SaliencyMap
from secondguess.words import count_words

SMALL_BYTES, THOROUGH_BYTES = 2 << 20, 64 << 20
"""The largest file whose content is checked when a run is opened, and by `show`."""


class Run:
    """The results in one run folder. They are read as needed, so open it again after analysing it anew.

    `summary()` gives the figures, `to_frame()` the rows, and `manifest` the settings.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.name = self.folder.name
        self.manifest = read_manifest(self.folder)
        try:
            self._stages = {name: Stage(self.folder, name, r) for name, r in self.manifest["stages"].items()}
            self.classes: list[str] = self.manifest.get("classes") or self._stages["outputs"].info["classes"]
            self.rule = Rule.stored(self._stages["outputs"].info)
            self.split_sizes: dict[str, int] = self._stages["rows"].info["split_sizes"]
            self.evaluation = self._stages["evaluation"].info
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise analysis_damaged(self.folder, self.folder / MANIFEST) from error
        for stage in self._stages.values():
            if not stage.is_addition:  # The command that rebuilds an addition has to open the run.
                stage.verify(SMALL_BYTES)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @property
    def status(self) -> str:
        """`complete`, `running`, or `stopped` with stages still to do."""
        if not (self.manifest["pending"] or self.unmeasured_sets or self.manifest.get("explaining")):
            return "complete"
        return "running" if read_activity(self.folder) else "stopped"

    @shared_property
    def estimators(self) -> dict[str, dict[str, Any]]:
        """Each computed estimator's metrics on the test split, by key."""
        return {
            name.removeprefix("metrics."): stage.info
            for name, stage in self._stages.items()
            if name.startswith("metrics.")
        }

    @shared_property
    def recommendation(self) -> recommendation.Recommendation:
        """The `estimator` to use, chosen on the dev split, with the `dev_e_aurc` of each."""
        return recommendation.for_run(self)

    @shared_property
    def shifts(self) -> dict[str, dict[str, Any]]:
        """The results on each set of shifted texts, by key."""
        keys = [name.removeprefix("shift.") for name in self._stages if name.startswith("shift.")]
        return {key: self._stages[f"shift.{key}"].info for key in sorted(keys, key=shifts.position_of)}

    @property
    def saliency(self) -> dict[str, dict[str, Any]]:
        """Each saliency method's figures on the seeded sample of test rows, by key."""
        return self._stages["saliency"].info["methods"] if "saliency" in self._stages else {}

    @property
    def unsupported_methods(self) -> dict[str, str]:
        """The saliency methods that this model is known not to allow, each with a sentence on why."""
        return self._stages["saliency"].info["left_out"] if "saliency" in self._stages else {}

    @property
    def saliency_warnings(self) -> list[str]:
        info = self._stages["saliency"].info if "saliency" in self._stages else {}
        return [*self.unsupported_methods.values(), *info.get("warnings", [])]

    @property
    def unmeasured_sets(self) -> list[str]:
        keys = (name.removeprefix("texts.") for name in self._stages if name.startswith("texts."))
        return [key for key in keys if key not in self.shifts]

    @property
    def is_tatu(self) -> bool:
        """Whether the model was trained as TATU. For any other, its triplet is head dropout and raw attention."""
        return self.manifest["model"].get("method") == "tatu"

    @property
    def variants(self) -> list[str]:
        """The kinds of `probabilities` that this run has."""
        return [
            name
            for name, figures in self.evaluation["calibration"].items()
            if figures or (name != "scaled" and not self.has("labels"))
        ]

    def has(self, part: Part) -> bool:
        return part not in self.manifest.get("lacks", [])

    def require(self, part: Part, needer: str) -> None:
        if not self.has(part):
            raise UserError(f"{needer} needs {NEEDS[part][0]}, and the run '{self.name}' has none. {NEEDS[part][1]}")

    def estimator_name(self, key: str) -> str:
        return estimator_name(key, is_tatu=self.is_tatu)

    def method_name(self, key: str) -> str:
        return method_name(key, is_tatu=self.is_tatu)

    def stage(self, name: str) -> Stage:
        return self._stages[name]

    def store(self) -> StageStore:
        return StageStore(self.folder, self._stages)

    def verify(self, *, thorough: bool = False) -> None:
        """Raise an error that names a damaged file. `thorough` also reads the maps, and larger files."""
        for stage in self._stages.values():
            stage.verify(THOROUGH_BYTES if thorough else SMALL_BYTES)
        verify_backup(self.folder)
        if thorough:
            self.maps.verify()

    @property
    def origin(self) -> Origin:
        """What an output of this run must not replace, and who may read it."""
        data = self.manifest["data"]
        sources = [Path(source) for source in (data["source"], *data.get("other_sources", []))]
        sources = [path for path in sources if path.is_absolute() and os.path.exists(path)]  # noqa: PTH110
        readers = narrowest(map(readers_of, [self.folder / MANIFEST, *sources]))
        return Origin((*sources, self.folder / MANIFEST, self.folder / "stages"), readers)

    def summary(self) -> dict[str, Any]:
        """What `--json` prints. The metrics are fractions, measured on the test split."""
        return summarise(self)

    def to_frame(self) -> pd.DataFrame:
        """The table that `export` writes. A column of the file whose name is taken gains `file_` in front."""
        frame = self.named_rows(self.rows.index)[
            ["row", "split", "text", "text_pair", "label", "prediction", "confidence"]
        ]
        frame = frame.assign(text=frame["text"] if self.has("texts") else None, label=frame["label"].replace("", None))
        frame = frame.assign(text_pair=frame["text_pair"].replace("", None)).join(self.scores.add_prefix("u_"))
        other = self.other_columns.set_axis(free_names(self.other_columns, frame), axis=1)
        return pd.concat([frame, other], axis=1).reset_index(drop=True)

    @shared_property
    def logits(self) -> np.ndarray:
        """Shaped (rows, classes), in the order of `to_frame()`."""
        return np.array(self._stages["outputs"].array("logits"))

    @shared_property
    def embeddings(self) -> np.ndarray:
        """Shaped (rows, width), in the order of `to_frame()`, and read from disk as needed."""
        self.require("embeddings", "This")
        return self._stages["outputs"].array("embeddings")

    def probabilities(self, *, scaled: bool = False, variant: str | None = None) -> np.ndarray:
        """The softmax of the logits, after temperature scaling if `scaled`, or another of the run's `variants`."""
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
        return softmax(self._stages[stage].array("logits")[positions].astype(np.float64) / temperature)

    @property
    def why_no_attention(self) -> str | None:
        outputs = self._stages["outputs"]
        if outputs.has_array("attention"):
            return None
        return outputs.info.get("why_no_attention") or "an earlier release made it. Repeat the analysis to add them"

    def attention(self, position: int) -> SaliencyMap:
        """The attention saliency of the row at this position in `to_frame()`."""
        if reason := self.why_no_attention:
            raise UserError(f"The run '{self.name}' has no attention maps: {reason}.")
        ranges, spans, scores = self._attention
        words = slice(*ranges[position])
        return SaliencyMap(
            self.texts_of(self.rows.index[position]), np.array(spans[words]), np.array(scores[words], float)
        )

    def saliency_map(self, position: int, method: str, *, target: str | None = None) -> SaliencyMap | None:
        """The stored map of the row at this position, for the class `target` or the prediction. `explain` adds them."""
        find_method(method)
        row_id = self.rows.index[position]
        number = int(self.rows.at[row_id, "prediction"]) if target is None else class_position(target, self.classes)
        if found := self.maps.get(self.texts_of(row_id), method, number):
            return found.saliency
        self.maps.verify_one(self.texts_of(row_id), method, number)
        return self.attention(position) if method == "attention" and not self.why_no_attention else None

    @shared_property
    def maps(self) -> MapStore:
        read = self._stages["outputs"].info
        model = {
            "revision": self.manifest["model"]["revision"],
            "precision": self.manifest["settings"]["precision"],
            "reading": [read["max_length"], read.get("long", "start"), read.get("max_windows", MAX_WINDOWS)],
        }
        model |= {"remote_code": True} if self.manifest["settings"]["trust_remote_code"] else {}
        model |= {
            name: value
            for name in ("target", "positive", "decision_threshold")
            if (value := self.manifest["settings"].get(name)) is not None
        }
        return MapStore(self.folder, model, self.manifest["seed"])

    def texts_of(self, row_id: int) -> Texts:
        return tuple(filter(None, (self.rows.at[row_id, "text"], self.rows.at[row_id, "text_pair"])))

    @property
    def has_pairs(self) -> bool:
        return self.manifest["data"]["columns"]["pair"] is not None

    def shifted_rows(self, key: str) -> pd.DataFrame:
        """The texts of one of the `shifts`, with their predictions and scores, beside the rows that they came from."""
        if key not in self.shifts:
            found = f"It has {listing(self.shifts)}." if self.shifts else "Make some with: secondguess attack RUN"
            raise UserError(f"The run '{self.name}' has no shifted set '{key}'. {found}")
        return shifts.shifted_rows(self, key)

    def risk_coverage(self, estimator: str) -> pd.DataFrame:
        """The `risk` at each `coverage` on the test split, thinned for drawing. `"oracle"` is the best possible."""
        self.require("labels", "A risk-coverage curve")
        if estimator == "oracle":
            return self._stages["evaluation"].table("oracle_curve")
        self.require_estimator(estimator)
        return self._stages[f"metrics.{estimator}"].table("curve")

    @shared_property
    def rows(self) -> pd.DataFrame:
        """Each row's text, split, `label`, `prediction` and `confidence`, by id. Classes are positions."""
        rows = self._stages["rows"].table("rows")
        predictions = self._stages["evaluation"].table("predictions").set_axis(rows.index)
        truncated = np.array(self._stages["outputs"].array("truncated"))
        wrong = (rows["label"] != predictions["prediction"]) & self.has("labels")
        return rows.join(predictions).assign(wrong=wrong, truncated=truncated)

    def row_title(self, row_id: int) -> str:
        """With a file for each split, a number comes once in each."""
        title = f"Row {self.rows.at[row_id, 'row']}"
        return title if self._has_one_file else f"{title} of {self.rows.at[row_id, 'split']}"

    def named_rows(self, ids: pd.Index) -> pd.DataFrame:
        """These `rows`, with the classes by name."""
        rows, names = self.rows.loc[ids], np.array([*self.classes, ""], dtype=object)  # No label is -1.
        return rows.assign(label=names[rows["label"]], prediction=names[rows["prediction"]])

    @shared_property
    def is_test(self) -> np.ndarray:
        """Which of the `rows` the metrics are measured on."""
        return (self.rows["split"] == "test").to_numpy()

    @shared_property
    def identities(self) -> np.ndarray:
        """A number for each of the `rows` that is the same in any run. Repeats are told apart by their turn."""
        hashes = pd.util.hash_pandas_object(self.rows[["text", "text_pair", "file_label"]], index=False)
        turns = hashes.to_frame("row").assign(turn=hashes.groupby(hashes).cumcount())
        return pd.util.hash_pandas_object(turns, index=False).to_numpy()

    @shared_property
    def other_columns(self) -> pd.DataFrame:
        """The file's remaining columns, by id."""
        stage = self._stages["rows"]
        return stage.table("other") if stage.has_table("other") else pd.DataFrame(index=self.rows.index)

    @shared_property
    def scores(self) -> pd.DataFrame:
        """Each estimator's uncertainty, by id."""
        scores = {key: np.array(self._stages[f"scores.{key}"].array("scores")) for key in self.estimators}
        return pd.DataFrame(scores, index=self.rows.index)

    @shared_property
    def sue_terms(self) -> pd.DataFrame:
        """Each active `atom` of each row, by id, with its `weight` and its `contribution` to the SUE score."""
        self.require_estimator("sue")
        terms = self._stages["scores.sue"].table("terms")
        return terms.set_axis(self.rows.index[terms.pop("row")]).sort_index(kind="stable")

    @shared_property
    def atoms(self) -> pd.DataFrame:
        """A line for each of SUE's atoms, ranked by its `excess_errors` on the calibration rows.

        The `error_rate`, from `low` to `high`, is on the held-out dev and test rows, where it is `confirmed` or not.
        """
        return atoms.atom_table(self)

    @shared_property
    def slices(self) -> pd.DataFrame:
        """A line for each set of test rows that was tried, with those that are `weak` beyond chance first."""
        self.require("labels", "Finding weak slices")
        return slices.slice_table(self)

    @shared_property
    def sweep(self) -> pd.DataFrame:
        """A line for each setting that `sweep` tried, with its e-AURC on dev and test, or why it was `skipped`."""
        return sweeps.cell_table(self)

    @shared_property
    def lengths(self) -> pd.Series:
        """The words in each row's text and pair, by id."""
        return self.rows["text"].map(count_words) + self.rows["text_pair"].map(count_words)

    def embedding_map(self, layout: geometry.Layout = "pca") -> pd.DataFrame:
        return geometry.project(self, layout)

    @shared_property
    def _has_one_file(self) -> bool:
        return self.rows["row"].is_unique

    @shared_property
    def _attention(self) -> list[np.ndarray]:
        return [np.asarray(self._stages["outputs"].array(name)) for name in ("word_ranges", "word_spans", "attention")]

    def require_estimator(self, estimator: str) -> None:
        if estimator not in self.estimators:
            raise UserError(f"The run '{self.name}' has no estimator '{estimator}'. It has {listing(self.estimators)}.")
