"""Running the stages: the quick ones first, so that the dashboard can open, and then the slow ones."""

import platform
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from importlib.metadata import version

from secondguess.data.splits import SPLITS
from secondguess.decision_rule import Rule
from secondguess.errors import UserError
from secondguess.estimators import ESTIMATORS
from secondguess.phrasing import listing
from secondguess.pipeline import scoring, shifted_sets
from secondguess.pipeline.estimator_stages import EstimatorStages
from secondguess.pipeline.explaining import explain_run
from secondguess.pipeline.importing import NO_MODEL
from secondguess.pipeline.passes import Passes, dropout_specs
from secondguess.pipeline.plan import Plan, checked_against
from secondguess.pipeline.run_folder import prepare_folder
from secondguess.pipeline.shift_scoring import ShiftScoring
from secondguess.pipeline.stored_run import OpenRun
from secondguess.pipeline.sweeping import fixed_settings
from secondguess.progress import Progress
from secondguess.runs import findings
from secondguess.runs.activity import reporting_activity
from secondguess.runs.manifest import read_manifest, write_manifest
from secondguess.runs.run import Run
from secondguess.runs.stages import Stage, StageResult, StageSpec, StageStore, prune_stages
from secondguess.runs.workspace import locked
from secondguess.version import __version__

LIBRARIES = ("torch", "transformers", "numpy", "pandas", "numba")
SKIPPED_ON_REQUEST = "the analysis was run with --mc-passes 0"
NO_LABELS = "the rows have no labels to learn from"
NO_DROPOUT = (
    "every dropout rate in this model is 0, so MC dropout has nothing to sample. "
    "To sample at a rate of your choice, pass --mc-dropout 0.1"
)


def run_analysis(plan: Plan, progress: Progress, on_first_results: Callable[[str], None] | None = None) -> Run:
    """Compute what the cache lacks. `on_first_results` is given the run's name once it can be browsed."""
    prepare_folder(plan)
    with locked(plan.folder), reporting_activity(plan.folder, progress.current):
        analysis = _Analysis(plan, progress)
        analysis.quick_stages()
        analysis.publish()
        if on_first_results:
            on_first_results(plan.folder.name)
        for slow_stages in (analysis.reference_stages, analysis.dropout_stages, analysis.shift_stages):
            if slow_stages():
                analysis.publish()
        prune_stages(plan.folder, analysis.stages.values())
        (run := Run(plan.folder)).maps.prune()
        if plan.explain:
            target = OpenRun(run, lambda: plan.model)
            explain_run(target, plan.explain, progress)
            target.prune()
    return Run(plan.folder)


class _Analysis:
    def __init__(self, plan: Plan, progress: Progress) -> None:
        self.plan = plan
        self.progress = progress
        self.seed = plan.settings.seed
        self.head = plan.model.head_spec(plan.outputs)
        self.dropout = dropout_specs(plan.settings, plan.outputs)
        self.reference = plan.model.outputs_spec("reference", plan.reference) if plan.reference else None
        self.stages = StageStore(plan.folder)
        self.pending = plan.settings.estimators()
        self.left_out: dict[str, str] = {}
        self.dropped: list[str] = []

    @cached_property
    def estimators(self) -> EstimatorStages:
        """Not before the first pass, which may settle the labels' classes."""
        plan, backend = self.plan, lambda: self.plan.model.numeric_backend
        return EstimatorStages(self.stages, plan.rows, backend, seed=self.seed, passes=len(self.dropout))

    def quick_stages(self) -> None:
        """The first pass, and every estimator that needs no further pass."""
        plan = self.plan
        outputs = plan.model.first_pass(self.stages, plan.outputs, plan.dataset, attention=True)
        rule, has_labels = Rule.stored(outputs.info), plan.dataset.columns.label is not None
        plan = self.plan = checked_against(plan, outputs.array("logits"), rule.predict(outputs.array("logits")))
        self.stages.compute(
            StageSpec("rows", 1, {"data": plan.data_record["hash"], "truth": self.estimators.truth_hash}), self._rows
        )
        embeddings = outputs.array("embeddings") if outputs.has_array("embeddings") else None
        head = self.stages.compute(self.head, lambda: plan.model.head(embeddings))
        inputs = {"truth": self.estimators.truth_hash, "classes": plan.classes, "seed": self.seed}
        self.stages.compute(
            StageSpec("evaluation", 3, inputs, (outputs, head)),
            lambda: scoring.evaluate(
                outputs.array("logits"),
                scoring.head_variants(head),
                self.estimators.truth,
                plan.classes,
                rule,
                self.seed,
            ),
        )
        if plan.reference:
            labels = plan.reference.rows["file_label"].map(plan.mapping).to_numpy()
            spec = StageSpec("reference_labels", 1, {"labels": labels.tolist()}, (outputs,))
            self.stages.compute(spec, lambda: StageResult(arrays={"labels": labels}))
        for need, reason in plan.model.lacks.items():
            self._leave_out(need, reason)
        if not has_labels:
            learners = [one for one in self.pending if one.learns and not (one.prefers_reference and plan.reference)]
            self.left_out |= {one.key: NO_LABELS for one in learners}
            self.pending = [one for one in self.pending if one not in learners]
        if missing := head.info.get("left_out"):
            self._leave_out("head_probabilities", missing)
        if not self.dropout or not (outputs.info["has_dropout"] or plan.settings.mc_dropout):
            self._leave_out("dropout_logits", NO_DROPOUT if self.dropout else SKIPPED_ON_REQUEST)
        for spec in filter(None, [self.reference, *self.dropout]):
            self.stages.adopt(spec)
        self._score_ready()
        self._keep_additions()
        self._gather_shifted_sets()

    def reference_stages(self) -> bool:
        if self.plan.reference is None or self.reference is None:
            return False
        self.plan.model.first_pass(self.stages, self.reference, self.plan.reference, attention=False)
        return self._score_ready()

    def dropout_stages(self) -> bool:
        if not any(estimator.needs_samples for estimator in self.pending):
            return False
        Passes(self.plan.model, self.plan.rows, self.stages).dropout(self.dropout)
        return self._score_ready()

    def shift_stages(self) -> bool:
        """Measure every shifted set again whose estimators have changed."""
        measurer = ShiftScoring(self.stages, self.plan.model, self.progress)
        for key in (keys := self._shifted_sets()):
            measurer.measure(key)
        return bool(keys)

    def publish(self) -> None:
        """Replace the manifest. Until the first call, an earlier analysis of this name stays as it was."""
        plan, source, outputs = self.plan, self.plan.model.source, self.stages["outputs"]
        order = {f"metrics.{key}": position for position, key in enumerate(ESTIMATORS)}
        stages = sorted(self.stages.values(), key=lambda stage: order.get(stage.name, -1))
        unasked = {
            key: reason
            for key, reason in self.left_out.items()
            if reason not in (SKIPPED_ON_REQUEST, NO_LABELS, NO_MODEL)
        }
        manifest = {
            "command": plan.command,
            "model": {
                "name": source.name,
                "revision": source.revision,
                "method": source.card and source.card.method,
                "recipe": source.card and source.card.recipe,
                "temperature": source.temperature,
                "target": source.target,
                "tokenizer": source.tokenizer_record,
                "weights": source.weights and {"hash": source.weights, "transformers": version("transformers")},
            },
            "data": plan.data_record,
            "classes": plan.classes,
            "lacks": [*plan.lacks, *["labels"] * (plan.dataset.columns.label is None)],
            "settings": asdict(plan.settings),
            "seed": self.seed,
            "device": outputs.record["device"],
            "precision": outputs.info["precision"],
            "versions": {"python": platform.python_version(), "secondguess": __version__}
            | {name: version(name) for name in LIBRARIES},
            "pending": [estimator.key for estimator in self.pending],
            "explaining": plan.explain and asdict(plan.explain),
            "left_out": self.left_out,
            "warnings": [
                *plan.warnings,
                *(w for stage in stages for w in stage.record["warnings"]),
                *findings.left_out(unasked, is_tatu=source.is_tatu),
            ],
            "stages": {stage.name: stage.record for stage in stages},
        }
        write_manifest(plan.folder, manifest)

    def _leave_out(self, need: str, reason: str) -> None:
        self.left_out |= {estimator.key: reason for estimator in self.pending if need in estimator.needs}
        self.pending = [estimator for estimator in self.pending if need not in estimator.needs]

    def _keep_additions(self) -> None:
        """Attacks, explanations and sweeps are slow, so they are kept for as long as the outputs and splits are."""
        plan, live = self.plan, {stage.key for stage in self.stages.values()}
        with suppress(UserError, KeyError, TypeError, ValueError):  # There may be no earlier manifest, or no whole one.
            for name, record in read_manifest(plan.folder)["stages"].items():
                if name.startswith("texts.") or name in ("saliency", "sweep"):
                    still_holds = name != "sweep" or record["info"]["fixed"] == fixed_settings(plan.settings)
                    stage = Stage(plan.folder, name, record)
                    if still_holds and stage.is_whole() and set(record["depends_on"]) <= live:
                        self.stages[name] = stage
                    else:
                        self.dropped.append(name)
        if "saliency" in self.dropped and not plan.explain:
            self.progress.say("Dropped the saliency figures, made for other outputs or splits. --explain renews them.")

    def _gather_shifted_sets(self) -> None:
        plan = self.plan
        if plan.shift:
            rows = shifted_sets.from_file(plan.shift, plan.classes, plan.data_record["label_mapping"])
            shifted_sets.add_file(self.stages, plan.shift, rows, plan.model.source)
        if dropped := [
            n.removeprefix("texts.") for n in self.dropped if n.startswith("texts.") and n not in self.stages
        ]:
            self.progress.say(f"Dropped the shifted sets {listing(dropped)}, made for other outputs or splits.")
        measurer = ShiftScoring(self.stages, plan.model, self.progress)
        for key in self._shifted_sets():
            self.stages.adopt(measurer.spec(key))

    def _shifted_sets(self) -> list[str]:
        return [name.removeprefix("texts.") for name in self.stages if name.startswith("texts.")]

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
