"""Running the stages: the quick ones first, so that the dashboard can open, and then the slow ones."""

import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from secondguess.analysis import findings, scoring
from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.embedding import embed_files
from secondguess.analysis.encoder_choice import default_encoder
from secondguess.analysis.estimator_stages import EstimatorStages
from secondguess.analysis.extensions import extensions
from secondguess.analysis.left_out import EXPECTED_GAPS, unscorable
from secondguess.analysis.locked_run import LockedRun
from secondguess.analysis.out_of_scope_stages import add_out_of_scope, sample_out_of_scope, samples_spec
from secondguess.analysis.output_stages import head_outputs, head_spec, imported_outputs, outputs_spec
from secondguess.analysis.plan import Plan, checked_against, hash_dataset
from secondguess.analysis.refitting import estimators_for
from secondguess.analysis.text_stages import (
    OUT_OF_SCOPE,
    TEXT_INPUTS,
    TRAINING_ROWS,
    adopt_sentences,
    settle_text_inputs,
)
from secondguess.data.dataset import Dataset
from secondguess.data.label_sets import outcomes_of
from secondguess.data.splits import SPLITS
from secondguess.errors import UserError
from secondguess.estimators import ESTIMATORS
from secondguess.files.permissions import OWNER, make_folder, narrowest, readers_of_source
from secondguess.files.writing import writing_to
from secondguess.inference.passes import Passes, dropout_specs
from secondguess.inference.runner import Runner
from secondguess.messages import Message
from secondguess.models.imported import ImportedOutputs
from secondguess.models.predictor import Predictor
from secondguess.models.sentences import Sentences
from secondguess.multi_label import MultiLabel
from secondguess.options import NO_ENCODER
from secondguess.progress import Progress
from secondguess.store.activity import reporting_activity
from secondguess.store.contents import restrict_run
from secondguess.store.manifest import MANIFEST, Manifest, RunPart, manifest_if_whole, restore_manifest, write_manifest
from secondguess.store.stages import Stage, StageResult, StageSpec, StageStore, prune_stages
from secondguess.store.workspace import locked
from secondguess.version import __version__

LIBRARIES = ("torch", "transformers", "numpy", "pandas", "numba")


def run_analysis(
    plan: Plan,
    progress: Progress,
    on_first_results: Callable[[str], None] | None = None,
    before_slow_passes: Callable[[LockedRun], None] | None = None,
) -> Path:
    """Compute what the cache lacks, and give the run's folder.

    `on_first_results` is given the run's name as soon as it can be browsed.
    """
    _prepare_folder(plan)
    with locked(plan.folder), reporting_activity(plan.folder, progress.current):
        if isinstance(plan.model, Predictor):
            plan.model.keep_answers_in(plan.folder)
        analysis = _Analysis(plan, progress)
        analysis.quick_stages()
        analysis.publish()
        if on_first_results:
            on_first_results(plan.folder.name)
        if analysis.text_stages():
            analysis.publish()
        analysis.follow_ups()
        if before_slow_passes:
            with analysis.open_for_additions() as target:
                before_slow_passes(target)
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
            outputs_spec("reference", plan.model, plan.settings, plan.reference, plan.lender)
            if plan.reference and plan.passes_reference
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
            self.stages,
            plan.rows,
            lambda: plan.model.backend,
            seed=self.seed,
            passes=len(self.dropout),
            has_texts=self._reads_texts,
        )

    @property
    def _reads_texts(self) -> bool:
        return self.plan.has_texts and self.plan.dataset.columns.label is not None

    @cached_property
    def encoder(self) -> str | None:
        """Not before the first pass, which shows the model's width."""
        plan, outputs = self.plan, self.stages["outputs"]
        if plan.encoder == NO_ENCODER or not self._reads_texts:
            return None
        if plan.lender:
            return plan.lender.name
        has_width = isinstance(plan.model, Predictor) and outputs.has_array("embeddings")
        width = outputs.array("embeddings").shape[1] if has_width else 0
        return plan.encoder or default_encoder(plan.rows["text"], width, on_cluster=plan.cluster is not None)

    def quick_stages(self) -> None:
        """The first pass, and every estimator that needs no further pass."""
        outputs, head = self._model_outputs()
        plan, truth = self.plan, self.estimators.truth_hash
        self.stages.compute(StageSpec("rows", 1, {"data": plan.data_record.hash, "truth": truth}), self._rows)
        task = plan.task
        rule = {"thresholds": task.thresholds} if isinstance(task, MultiLabel) else {}
        inputs = {"truth": truth, "classes": plan.classes, "seed": self.seed, **rule}
        self.stages.compute(
            StageSpec("evaluation", 4, inputs, (outputs, head)),
            lambda: scoring.evaluate(
                outputs.array("logits"), scoring.head_variants(head), self.estimators.truth, task, self.seed
            ),
        )
        if plan.reference and self.reference:
            labels = task.first_classes(outcomes_of(plan.reference.rows["file_label"], plan.mapping, task))
            spec = StageSpec("reference_labels", 1, {"labels": labels.tolist()}, (outputs,))
            self.stages.compute(spec, lambda: StageResult(arrays={"labels": labels}))
        self._keep_training_rows()
        add_out_of_scope(plan, self.stages, lambda: self.runner)
        if self._reads_texts and (self.encoder is None or adopt_sentences(self.stages, self.encoder)):
            settle_text_inputs(self.stages, self.encoder)
        self.left_out = unscorable(plan, self.pending, outputs, head)
        self.pending = [estimator for estimator in self.pending if estimator.key not in self.left_out]
        for spec in filter(None, [self.reference, *self.dropout]):
            self.stages.adopt(spec)
        if OUT_OF_SCOPE in self.stages and self.dropout:
            self.stages.adopt(samples_spec(self.stages, plan.settings))
        self._score_ready()
        dropped = self._keep_additions()
        for extension in extensions():
            self.feature_keys |= extension.prepare(plan, self.stages, dropped, self.progress)

    def text_stages(self) -> bool:
        """The sentence encoder's pass, and the estimators that wait for it."""
        plan, encoder = self.plan, self.encoder
        if encoder is None or TEXT_INPUTS in self.stages:
            return False
        try:
            device = "auto" if plan.cluster else plan.settings.device
            embed_files(self.stages, plan.lender or Sentences(encoder, device), self.progress)
        except UserError as error:
            if plan.encoder:
                raise
            encoder = None
            self.progress.say(f"The analysis goes on without a sentence encoder. {error}")
        settle_text_inputs(self.stages, encoder)
        self._score_ready()
        return True

    def follow_ups(self) -> None:
        if self.plan.reference is None:  # A run keeps no texts that it has stopped using.
            self.stages.erase(TRAINING_ROWS)
        if self.plan.dataset.out_of_scope is None:
            self.stages.erase(OUT_OF_SCOPE)
        with self.open_for_additions() as target:
            for extension in extensions():
                extension.follow(self.plan, target, self.progress)

    @contextmanager
    def open_for_additions(self) -> Iterator[LockedRun]:
        yield (target := self.locked_run())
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
        if OUT_OF_SCOPE in self.stages:
            sample_out_of_scope(self.stages, self.runner)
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
            model=info.record().model_copy(update={"encoder": plan.lender and plan.lender.record()}),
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
        self.plan = checked_against(plan, outputs.array("logits"))
        vars(self).pop("runner", None)  # Its thresholds may have been tuned.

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

    def _keep_training_rows(self) -> None:
        if not (file := (plan := self.plan).reference):
            return
        rows = file.rows[["row", "text", "text_pair", "file_label"]]
        tables = {"rows": rows.assign(label=outcomes_of(rows["file_label"], plan.mapping, plan.task))}
        tables |= {"other": file.other} if len(file.other.columns) else {}
        info = {"name": file.name, "columns": file.columns._asdict(), "source": plan.data_record.reference_source}
        sets = {"classes": plan.classes} if plan.task.multi_label else {}
        spec = StageSpec(TRAINING_ROWS, 1, info | {"rows": hash_dataset(file), "labels": plan.mapping} | sets)
        self.stages.compute(spec, lambda: StageResult(info, tables))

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
