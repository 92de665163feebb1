"""What diagnosis does in an analysis: it keeps the training rows, and finds the problems."""

from typing import Any

from secondguess.analysis.extensions import Extension
from secondguess.analysis.locked_run import LockedRun
from secondguess.analysis.plan import Plan, hash_dataset
from secondguess.diagnosis.discovery import SAMPLE_ROWS, find_problems
from secondguess.diagnosis.stored import PROBLEMS, TRAINING_ROWS, WANTED, can_have_problems
from secondguess.progress import Progress
from secondguess.store.stages import StageResult, StageSpec, StageStore


class Diagnosing(Extension):
    def prepare(self, plan: Plan, store: StageStore, dropped: list[str], progress: Progress) -> dict[str, Any]:
        # Problems that were found without the training rows must not be shown with them.
        if {PROBLEMS, TRAINING_ROWS} <= set(store) and store[TRAINING_ROWS].key not in store[
            PROBLEMS
        ].record.depends_on:
            del store[PROBLEMS]
        return {WANTED: plan.has_texts and plan.dataset.columns.label is not None}

    def add_inputs(self, plan: Plan, store: StageStore) -> None:
        if file := plan.reference:
            labels = file.rows["file_label"].map(plan.mapping)
            rows = file.rows[["row", "text", "text_pair", "file_label"]].assign(label=labels)
            info = {"name": file.name, "columns": file.columns._asdict(), "source": plan.data_record.reference_source}
            spec = StageSpec(TRAINING_ROWS, 1, info | {"rows": hash_dataset(file), "labels": plan.mapping})
            store.compute(
                spec,
                lambda: StageResult(info, {"rows": rows} | ({"other": file.other} if len(file.other.columns) else {})),
            )

    def follow(self, plan: Plan, target: LockedRun, progress: Progress) -> None:
        if plan.reference is None:  # A run keeps no texts that it has stopped using.
            target.store.erase(TRAINING_ROWS)
        if can_have_problems(target.run):
            # The encoder runs on this machine alone.
            is_costly = plan.cluster is not None and len(plan.rows) > 2 * SAMPLE_ROWS
            device = "auto" if plan.cluster else plan.settings.device
            find_problems(
                target, progress, encoder=plan.feature_options.get("encoder"), device=device, is_costly=is_costly
            )
