"""Running the stages: the quick ones first, so that the dashboard can open, and then the slow ones."""

import platform
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version

import numpy as np

from secondguess.data.dataset import hash_frame
from secondguess.data.splits import SPLITS
from secondguess.estimators import ESTIMATORS, Estimator, Outputs
from secondguess.pipeline import scoring
from secondguess.pipeline.plan import Plan
from secondguess.progress import Progress
from secondguess.runs import findings
from secondguess.runs.activity import reporting_activity
from secondguess.runs.manifest import FORMAT_VERSION, MANIFEST
from secondguess.runs.run import Run
from secondguess.runs.stages import Stage, StageResult, StageSpec, find_stage, prune_stages, save_stage
from secondguess.runs.storage import write_json
from secondguess.runs.workspace import locked

BASELINE = "sr"
LIBRARIES = ("secondguess", "torch", "transformers", "numpy", "pandas", "numba")
SKIPPED_ON_REQUEST = "the analysis was run with --mc-passes 0"
NO_DROPOUT = (
    "every dropout rate in this model is 0, so MC dropout has nothing to sample. "
    "To sample at a rate of your choice, pass --mc-dropout 0.1"
)


def run_analysis(plan: Plan, progress: Progress, on_first_results: Callable[[str], None] | None = None) -> Run:
    """Compute what the cache lacks. `on_first_results` is given the run's name once it can be browsed."""
    with locked(plan.folder), reporting_activity(plan.folder, progress.current):
        analysis = _Analysis(plan, progress)
        analysis.quick_stages()
        analysis.publish()
        if on_first_results:
            on_first_results(plan.folder.name)
        for slow_stages in (analysis.reference_stages, analysis.dropout_stages):
            if slow_stages():
                analysis.publish()
        prune_stages(plan.folder, analysis.stages.values())
    return Run(plan.folder)


class _Analysis:
    def __init__(self, plan: Plan, progress: Progress) -> None:
        self.plan = plan
        self.progress = progress
        self.seed = plan.settings.seed
        self.truth = scoring.Truth.of(plan.rows)
        self.truth_hash = hash_frame(plan.rows[["label", "group", "split"]])
        self.dropout = plan.model.dropout_specs(plan.outputs)
        self.reference = plan.model.outputs_spec("reference", plan.reference) if plan.reference else None
        self.stages: dict[str, Stage] = {}
        self.specs: dict[str, StageSpec] = {}
        self.pending = plan.settings.estimators()
        self.left_out: dict[str, str] = {}

    def quick_stages(self) -> None:
        """The first pass, and every estimator that needs no further pass."""
        plan = self.plan
        outputs = self._stage(plan.outputs, partial(plan.model.outputs, plan.dataset))
        self._stage(StageSpec("rows", 1, {"data": plan.data_record["hash"], "truth": self.truth_hash}), self._rows)
        inputs = {"truth": self.truth_hash, "mapping": plan.mapping, "seed": self.seed}
        self._stage(
            StageSpec("evaluation", 1, inputs, (plan.outputs,)),
            lambda: scoring.evaluate(outputs.array("logits"), self.truth, plan.classes, plan.mapping, self.seed),
        )
        if not self.dropout or not (outputs.info["has_dropout"] or plan.settings.mc_dropout):
            reason = NO_DROPOUT if self.dropout else SKIPPED_ON_REQUEST
            self.left_out = {estimator.key: reason for estimator in self.pending if _samples(estimator)}
            self.pending = [estimator for estimator in self.pending if not _samples(estimator)]
        for spec in filter(None, [self.reference, *self.dropout]):
            if cached := find_stage(plan.folder, spec):
                self.stages[spec.name] = cached
        self._score_ready()

    def reference_stages(self) -> bool:
        if self.plan.reference is None or self.reference is None:
            return False
        self._stage(self.reference, partial(self.plan.model.outputs, self.plan.reference))
        return self._score_ready()

    def dropout_stages(self) -> bool:
        if not any(map(_samples, self.pending)):
            return False
        missing = [spec for spec in self.dropout if spec.name not in self.stages]
        _ = self.plan.model.classifier  # Loaded before the bar starts, whose estimate it would spoil.
        with self.progress.task(f"MC dropout, {len(self.dropout)} passes") as advance:
            advance(1 - len(missing) / len(self.dropout))
            for spec in missing:
                work = partial(self.plan.model.dropout_pass, spec, lambda share: advance(share / len(self.dropout)))
                self._stage(spec, work)
        return self._score_ready()

    def publish(self) -> None:
        """Replace the manifest. Until the first call, an earlier analysis of this name stays as it was."""
        plan, outputs = self.plan, self.stages["outputs"]
        order = {f"metrics.{key}": position for position, key in enumerate(ESTIMATORS)}
        stages = sorted(self.stages.values(), key=lambda stage: order.get(stage.name, -1))
        unasked = {key: reason for key, reason in self.left_out.items() if reason != SKIPPED_ON_REQUEST}
        manifest = {
            "format_version": FORMAT_VERSION,
            "updated": datetime.now(UTC).isoformat(timespec="seconds"),
            "command": plan.command,
            "model": {"name": plan.model.source.name, "revision": plan.model.source.revision},
            "data": plan.data_record,
            "settings": asdict(plan.settings),
            "seed": self.seed,
            "device": outputs.record["device"],
            "precision": outputs.info["precision"],
            "versions": {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
            "pending": [estimator.key for estimator in self.pending],
            "left_out": self.left_out,
            "warnings": [
                *plan.warnings,
                *(w for stage in stages for w in stage.record["warnings"]),
                *findings.left_out(unasked),
            ],
            "stages": {stage.name: stage.record for stage in stages},
        }
        write_json(plan.folder / MANIFEST, manifest)

    def _stage(self, spec: StageSpec, compute: Callable[[], StageResult]) -> Stage:
        stage = find_stage(self.plan.folder, spec)
        if stage is None:
            started = time.perf_counter()
            result = compute()
            stage = save_stage(self.plan.folder, spec, result, time.perf_counter() - started)
        self.stages[spec.name], self.specs[spec.name] = stage, spec
        return stage

    def _rows(self) -> StageResult:
        rows, other = self.plan.rows, self.plan.dataset.other
        tables = {"rows": rows} | ({"other": other} if len(other.columns) else {})
        return StageResult({"split_sizes": {split: int((rows["split"] == split).sum()) for split in SPLITS}}, tables)

    def _sources(self, estimator: Estimator) -> tuple[StageSpec, ...]:
        reference = [self.reference] if self.reference and estimator.prefers_reference else []
        return (self.plan.outputs, *reference, *(self.dropout if _samples(estimator) else []))

    def _score_ready(self) -> bool:
        """Score each waiting estimator whose inputs are there, and say whether there was any."""
        ready = [e for e in self.pending if all(spec.name in self.stages for spec in self._sources(e))]
        if ready:
            with self.progress.task("Estimating uncertainty") as advance:
                for estimator in sorted(ready, key=lambda estimator: estimator.key != BASELINE):
                    self._score(estimator)
                    self.pending.remove(estimator)
                    advance(1 / len(ready))
        return bool(ready)

    def _score(self, estimator: Estimator) -> None:
        plan, key = self.plan, estimator.key
        reference_labels = None
        inputs = {"options": estimator.options()}
        if plan.reference and estimator.prefers_reference:
            reference_labels = plan.reference.rows["file_label"].map(plan.mapping)
            inputs["fit"] = {"labels": hash_frame(reference_labels.to_frame())}
        elif estimator.learns:
            inputs["fit"] = {"truth": self.truth_hash, "seed": self.seed}

        def score() -> StageResult:
            reference = (
                None
                if reference_labels is None
                else (self._outputs("reference", estimator), reference_labels.to_numpy())
            )
            outputs = self._outputs("outputs", estimator)
            return scoring.score(estimator, outputs, self.truth, reference, plan.model.numeric_backend, self.seed)

        scored = self._stage(StageSpec(f"scores.{key}", estimator.version, inputs, self._sources(estimator)), score)
        if reason := scored.info.get("left_out"):
            self.left_out[key] = reason
            return

        def measure() -> StageResult:
            baseline = self.stages[f"scores.{BASELINE}"].array("scores")
            logits = self.stages["outputs"].array("logits")
            result = scoring.measure(
                scored.array("scores"), baseline, logits, self.truth, plan.model.numeric_backend, self.seed
            )
            return replace(result, info=result.info | scored.info)

        sources = (self.specs[f"scores.{key}"], self.specs[f"scores.{BASELINE}"])
        self._stage(StageSpec(f"metrics.{key}", 1, {"truth": self.truth_hash, "seed": self.seed}, sources), measure)

    def _outputs(self, stage_name: str, estimator: Estimator) -> Outputs:
        """Only the arrays that the estimator reads."""
        stage = self.stages[stage_name]
        embeddings = stage.array("embeddings") if "embeddings" in estimator.needs else None
        samples = [self.stages[spec.name].array("logits") for spec in self.dropout if _samples(estimator)]
        return Outputs(stage.array("logits"), embeddings, np.stack(samples, axis=1) if samples else None)


def _samples(estimator: Estimator) -> bool:
    return "dropout_logits" in estimator.needs
