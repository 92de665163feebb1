"""The stages that hold what the model gives for the rows that no class fits. Nothing is fitted on them."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from secondguess.analysis.output_stages import only_rows
from secondguess.analysis.plan import Plan, hash_dataset
from secondguess.analysis.refitting import OUT_OF_SCOPE_SAMPLES
from secondguess.analysis.text_stages import OUT_OF_SCOPE
from secondguess.data.dataset import Dataset, pairs_of
from secondguess.data.formats.embeddings import pieces_of
from secondguess.data.splits import hash_groups, link_groups, plain_forms, splits_of
from secondguess.inference.decided import own_variant
from secondguess.inference.runner import Runner
from secondguess.models.imported import ImportedOutputs
from secondguess.options import Settings
from secondguess.phrasing import count
from secondguess.store.stages import StageResult, StageSpec, StageStore


def add_out_of_scope(plan: Plan, store: StageStore, find_runner: Callable[[], Runner]) -> None:
    if (file := plan.dataset.out_of_scope) is None:
        return

    def work() -> StageResult:
        arrays = _imported(plan.model, file) if isinstance(plan.model, ImportedOutputs) else _pass(find_runner(), file)
        tables = {"rows": _with_splits(file, plan.settings.seed), "other": file.other}
        return StageResult({}, tables, {name: array for name, array in arrays.items() if array is not None})

    inputs = {"rows": hash_dataset(file), "seed": plan.settings.seed}
    store.compute(StageSpec(OUT_OF_SCOPE, 1, inputs, (store["outputs"], store["head"])), work)


def samples_spec(store: StageStore, settings: Settings) -> StageSpec:
    inputs = {name: getattr(settings, name) for name in ("mc_passes", "mc_dropout")}
    return StageSpec(OUT_OF_SCOPE_SAMPLES, 1, inputs, (store[OUT_OF_SCOPE],))


def sample_out_of_scope(store: StageStore, runner: Runner) -> None:
    def work() -> StageResult:
        rows = store[OUT_OF_SCOPE].table("rows")
        with runner.progress.task("MC dropout out of scope") as advance:
            logits = runner.dropout_logits(runner.model.encode(rows["text"].tolist(), pairs_of(rows)), advance)
        return StageResult(arrays={"logits": logits})

    store.compute(samples_spec(store, runner.settings), work)


def _pass(runner: Runner, file: Dataset) -> dict[str, np.ndarray | None]:
    batch = runner.encode(file.texts, file.pairs, work := f"Predicting {count(len(file.rows), 'row')} out of scope")
    with runner.progress.task(work) as advance:
        found = runner.predict(batch, advance)
    head = own_variant(runner.head(found.embeddings, runner.head_temperatures))
    return {"logits": found.logits, "embeddings": found.embeddings, "truncated": found.truncated, "head": head}


def _imported(model: ImportedOutputs, file: Dataset) -> dict[str, np.ndarray | None]:
    given = model.arrays
    kept = np.isin(np.arange(len(given.logits)), file.rows["row"])
    embeddings = None if given.embeddings is None else np.concatenate([*only_rows(kept, pieces_of(given.embeddings))])
    return {"logits": given.logits[kept], "embeddings": embeddings, "truncated": np.zeros(kept.sum(), dtype=bool)}


def _with_splits(file: Dataset, seed: int) -> pd.DataFrame:
    """They are divided as the other rows are, so that the test split has its share of them."""
    forms, values = plain_forms(file.rows["text"], file.rows["text_pair"]), file.rows["file_group"]
    rows = file.rows.assign(group=link_groups(pd.factorize(forms)[0], values))
    if file.gives_splits:
        return rows
    positions = hash_groups(forms.where(values == "", values), rows["group"].to_numpy(), salt=str(seed))
    return rows.assign(split=splits_of(positions))
