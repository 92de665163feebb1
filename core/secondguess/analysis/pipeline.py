"""Running the stages: the quick ones first, so that the dashboard can open, and then the slow ones."""

import platform
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from secondguess.analysis import findings, scoring
from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.estimator_stages import EstimatorStages
from secondguess.analysis.extensions import extensions
from secondguess.analysis.locked_run import LockedRun
from secondguess.analysis.output_stages import CHOOSE_A_RATE, head_outputs, head_spec, imported_outputs, outputs_spec
from secondguess.analysis.plan import Plan, checked_against
from secondguess.analysis.refitting import estimators_for, task_in
from secondguess.data.dataset import Dataset
from secondguess.data.splits import SPLITS
from secondguess.estimators import ESTIMATORS, Estimator
from secondguess.files.permissions import OWNER, make_folder, narrowest, readers_of_source
from secondguess.files.writing import writing_to
from secondguess.inference.passes import Passes, dropout_specs
from secondguess.inference.runner import Runner
from secondguess.messages import Message
from secondguess.models.imported import NO_MODEL, ImportedOutputs
from secondguess.models.info import Capability
from secondguess.models.predictor import Predictor
from secondguess.progress import Progress
from secondguess.store.activity import reporting_activity
from secondguess.store.contents import restrict_run
from secondguess.store.manifest import MANIFEST, Manifest, RunPart, manifest_if_whole, restore_manifest, write_manifest
from secondguess.store.stages import Stage, StageResult, StageSpec, StageStore, prune_stages
from secondguess.store.workspace import locked
from secondguess.version import __version__

LIBRARIES = ("torch", "transformers", "numpy", "pandas", "numba")
NEEDED_CAPABILITIES: dict[str, Capability] = {
    "dropout_logits": "dropout",
    "head_probabilities": "head_dropout",
    "embeddings": "embeddings",
}
"""By the field of `Outputs` that an estimator reads."""
SKIPPED_ON_REQUEST = Message(
    "the analysis was run without MC dropout.", "To add it, leave out {mc_passes:0}", code="skipped_on_request"
)
NO_LABELS = Message("the rows have no labels to learn from", code="no_labels")
NO_DROPOUT = Message("every dropout rate in this model is 0, so MC dropout has nothing to sample.", CHOOSE_A_RATE)
NOT_REGISTERED = Message("it is not registered here. To have it again, name its module in SECONDGUESS_PLUGINS")
EXPECTED_GAPS = (SKIPPED_ON_REQUEST.code, NO_LABELS.code, NO_MODEL.code)
"""An estimator that is left out for one of these reasons is worth no warning."""


def run_analysis(
    plan: Plan,
    progress: Progress,
    on_first_results: Callable[[str], None] | None = None,
    before_slow_passes: Callable[[], None] | None = None,
) -> Path:
    """Compute what the cache lacks, and give the run's folder.

    `on_first_results` is given the run's name as soon as it can be browsed.
    """
    _prepare_folder(plan)
    with locked(plan.folder), reporting_activity(plan.folder, progress.current):
        analysis = _Analysis(plan, progress)
        analysis.quick_stages()
        analysis.publish()
        if on_first_results:
            on_first_results(plan.folder.name)
        analysis.follow_ups()
        if before_slow_passes:
            before_slow_passes()
        for slow_stages in (analysis.reference_stages, analysis.dropout_stages, analysis.feature_stages):
            if slow_stages():
                analysis.publish()
        prune_stages(plan.folder, analysis.stages.values())
        target = analysis.locked_run()
        for extension in extensions():
            extension.finish(plan, target, progress)
    return plan.folder


def _prepare_folder(plan: Plan) -> None:
    """It becomes no more readable than any file that the rows came from, and a damaged manifest is restored."""
    sources = [plan.data_record.source, *plan.data_record.other_sources]
    # Only a plan whose every input is a file has a command. A DataFrame goes by its hash, which is no path.
    from_files = plan.command is not None and all(Path(source).is_absolute() for source in sources)
    readers = narrowest(map(readers_of_source, sources)) if from_files else OWNER
    with writing_to(plan.folder, "Choose another {workspace} or {name}."):
        make_folder(plan.folder, readers)
    with locked(plan.folder):
        restrict_run(plan.folder, readers)
        restore_manifest(plan.folder)


class _Analysis:
    def __init__(self, plan: Plan, progress: Progress) -> None:
        self.plan, self.progress, self.seed = plan, progress, plan.settings.seed
        self.dropout = dropout_specs(plan.settings, plan.outputs)
        self.reference = (
            outputs_spec("reference", plan.model, plan.settings, plan.reference)
            if plan.reference and isinstance(plan.model, Predictor)
            else None
        )
        self.stages = StageStore(plan.folder)
        self.pending = estimators_for(plan.settings)
        self.left_out: dict[str, Message] = {}
        self.feature_keys: dict[str, Any] = {}

    @cached_property
    def runner(self) -> Runner:
        return self.plan.runner(self.progress)

    @cached_property
    def estimators(self) -> EstimatorStages:
        """Not before the first pass, which may settle the labels' classes."""
        plan = self.plan
        return EstimatorStages(
            self.stages, plan.rows, lambda: plan.model.backend, seed=self.seed, passes=len(self.dropout)
        )

    def quick_stages(self) -> None:
        """The first pass, and every estimator that needs no further pass."""
        outputs, head = self._model_outputs()
        plan, truth = self.plan, self.estimators.truth_hash
        self.stages.compute(StageSpec("rows", 1, {"data": plan.data_record.hash, "truth": truth}), self._rows)
        task, inputs = replace(task_in(self.stages), classes=plan.classes), {"truth": truth, "classes": plan.classes}
        self.stages.compute(
            StageSpec("evaluation", 3, inputs | {"seed": self.seed}, (outputs, head)),
            lambda: scoring.evaluate(
                outputs.array("logits"), scoring.head_variants(head), self.estimators.truth, task, self.seed
            ),
        )
        if plan.reference and self.reference:
            labels = plan.reference.rows["file_label"].map(plan.mapping).to_numpy()
            spec = StageSpec("reference_labels", 1, {"labels": labels.tolist()}, (outputs,))
            self.stages.compute(spec, lambda: StageResult(arrays={"labels": labels}))
        self._leave_out_what_cannot_be_scored(outputs, head)
        for spec in filter(None, [self.reference, *self.dropout]):
            self.stages.adopt(spec)
        self._score_ready()
        for extension in extensions():
            extension.add_inputs(plan, self.stages)
        dropped = self._keep_additions()
        for extension in extensions():
            self.feature_keys |= extension.prepare(plan, self.stages, dropped, self.progress)

    def follow_ups(self) -> None:
        target = self.locked_run()
        for extension in extensions():
            extension.follow(self.plan, target, self.progress)
        self.stages.clear()
        self.stages.update(target.store)

    def locked_run(self) -> LockedRun:
        def find_runner() -> Runner:
            run.require("model", "This")
            return self.runner

        return LockedRun(run := BaseRun(self.plan.folder), find_runner)

    def reference_stages(self) -> bool:
        if self.plan.reference is None or self.reference is None:
            return False
        self._first_pass(self.reference, self.plan.reference, attention=False)
        return self._score_ready()

    def dropout_stages(self) -> bool:
        if not any(estimator.needs_samples for estimator in self.pending):
            return False
        Passes(self.runner, self.plan.rows, self.stages, self.plan.cluster).dropout(self.dropout)
        return self._score_ready()

    def feature_stages(self) -> bool:
        changed = [extension.refresh(self.stages, lambda: self.runner) for extension in extensions()]
        return any(changed)

    def publish(self) -> None:
        """Replace the manifest. Until the first call, an earlier analysis of this name stays as it was."""
        plan, info, outputs = self.plan, self.plan.model.info, self.stages["outputs"]
        order = {f"metrics.{key}": position for position, key in enumerate(ESTIMATORS)}
        stages = sorted(self.stages.values(), key=lambda stage: order.get(stage.name, -1))
        unexpected = {key: reason for key, reason in self.left_out.items() if reason.code not in EXPECTED_GAPS}
        has: dict[RunPart, bool] = {
            "model": isinstance(plan.model, Predictor),
            "texts": plan.has_texts,
            "embeddings": outputs.has_array("embeddings"),
            "labels": plan.dataset.columns.label is not None,
        }
        versions = {"python": platform.python_version(), "secondguess": __version__}
        manifest = Manifest(
            command=plan.command,
            model=info.record(),
            data=plan.data_record,
            classes=plan.classes,
            lacks=[part for part, is_there in has.items() if not is_there],
            settings=plan.settings,
            seed=self.seed,
            device=outputs.record.device,
            precision=outputs.info["precision"],
            versions=versions | {name: version(name) for name in LIBRARIES},
            pending=[estimator.key for estimator in self.pending],
            left_out=self.left_out,
            warnings=[
                *plan.warnings,
                *(warning for stage in stages for warning in stage.record.warnings),
                *findings.left_out(unexpected, is_tatu=info.is_tatu),
            ],
            stages={stage.name: stage.record for stage in stages},
            **self.feature_keys,
        )
        write_manifest(plan.folder, manifest)

    def _model_outputs(self) -> tuple[Stage, Stage]:
        """The first pass, which may change the plan, and the samples of the head."""
        plan, model = self.plan, self.plan.model
        if isinstance(model, ImportedOutputs):
            outputs = self.stages.compute(plan.outputs, lambda: imported_outputs(model, plan.settings, plan.dataset))
        else:
            outputs = self._first_pass(plan.outputs, plan.dataset, attention=True)
        self.plan = checked_against(plan, outputs.array("logits"), task_in(self.stages))

        def head() -> StageResult:
            return (
                StageResult({"variants": []})
                if "head_dropout" in model.info.lacks
                else head_outputs(self.runner, outputs)
            )

        return outputs, self.stages.compute(head_spec(model.info, plan.settings, plan.outputs), head)

    def _first_pass(self, spec: StageSpec, dataset: Dataset, *, attention: bool) -> Stage:
        if stage := self.stages.adopt(spec):
            return stage
        return Passes(self.runner, dataset.rows, self.stages, self.plan.cluster).first(
            spec, dataset.files, attention=attention
        )

    def _leave_out_what_cannot_be_scored(self, outputs: Stage, head: Stage) -> None:
        plan, earlier = self.plan, manifest_if_whole(self.plan.folder / MANIFEST)
        known = (
            [name.removeprefix("scores.") for name in earlier.stages if name.startswith("scores.")] if earlier else []
        )
        self.left_out |= {key: NOT_REGISTERED for key in known if key not in ESTIMATORS}
        for need, capability in NEEDED_CAPABILITIES.items():
            if reason := plan.model.info.lacks.get(capability):
                self._leave_out([one for one in self.pending if need in one.needs], reason)
        if plan.dataset.columns.label is None:
            learners = [one for one in self.pending if one.learns and not (one.prefers_reference and self.reference)]
            self._leave_out(learners, NO_LABELS)
        if reason := head.info.get("left_out"):
            self._leave_out([one for one in self.pending if "head_probabilities" in one.needs], reason)
        if not self.dropout or not (outputs.info["has_dropout"] or plan.settings.mc_dropout):
            samplers = [one for one in self.pending if one.needs_samples]
            self._leave_out(samplers, NO_DROPOUT if self.dropout else SKIPPED_ON_REQUEST)

    def _leave_out(self, estimators: list[Estimator], reason: str) -> None:
        self.left_out |= {estimator.key: Message.of(reason) for estimator in estimators}
        self.pending = [estimator for estimator in self.pending if estimator not in estimators]

    def _keep_additions(self) -> list[str]:
        """Keep what other commands added to an earlier analysis, and give the names of what has gone stale."""
        earlier, dropped = manifest_if_whole(self.plan.folder / MANIFEST), []
        # A stage is listed after those that it builds on.
        for name, record in earlier.stages.items() if earlier else ():
            if record.is_addition:
                stage, live = Stage(self.plan.folder, name, record), {one.key for one in self.stages.values()}
                if stage.is_whole() and not stage.is_stale(live, self.plan.settings):
                    self.stages[name] = stage
                else:
                    dropped.append(name)
        return dropped

    def _rows(self) -> StageResult:
        rows, other = self.plan.rows, self.plan.dataset.other
        tables = {"rows": rows} | ({"other": other} if len(other.columns) else {})
        return StageResult({"split_sizes": {split: int((rows["split"] == split).sum()) for split in SPLITS}}, tables)

    def _score_ready(self) -> bool:
        """Score each waiting estimator whose inputs are there, and say whether there was any."""
        if ready := list(filter(self.estimators.is_ready, self.pending)):
            self.left_out |= self.estimators.compute(ready, self.progress)
            self.pending = [estimator for estimator in self.pending if estimator not in ready]
        return bool(ready)
