"""The sets of shifted texts that need no model: perturbed, read from a file, or taken from other runs.

Each is a `texts.KEY` stage with a table of `source` (the clean row's id), `text`, `text_pair` and `label`.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.sampling import TEXT, ids_by_text
from secondguess.data.dataset import Dataset, hash_frame
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.models.info import ModelInfo
from secondguess.phrasing import count
from secondguess.shift.perturb import with_casing, with_typos
from secondguess.shift.results import NO_SOURCE, measured_sets
from secondguess.store.stages import StageResult, StageSpec, StageStore
from secondguess.task import Task

PERTURBATIONS: dict[str, tuple[str, Callable[..., list[str]]]] = {
    "typos": ("Typos", with_typos),
    "casing": ("Changed casing", with_casing),
}


def add_set(store: StageStore, key: str, rows: pd.DataFrame, title: str, **info: Any) -> str:
    """Store the set and give its key. Runs whose sets have one `texts` hash can be compared."""
    ordered = rows[TEXT].sort_values(TEXT)
    info = {"title": title, "texts": hash_frame(ordered), **info}
    spec = StageSpec(
        f"texts.{key}", 1, {"rows": hash_frame(rows), **info}, (store["outputs"], store["rows"]), is_addition=True
    )
    store.compute(spec, lambda: StageResult(info, {"rows": rows.reset_index(drop=True)}))
    return key


def add_file(store: StageStore, dataset: Dataset, rows: pd.DataFrame, model: ModelInfo) -> str:
    """`rows` are those that `from_file` gives."""
    seen = int(model.card.has_seen(rows["text"], rows["text_pair"]).sum()) if model.card else 0
    warnings = list(dataset.warnings)
    if seen:
        warnings.append(Message(f"The model was trained on {count(seen, 'row')} of {dataset.name}.", code="seen_rows"))
    return add_set(store, named_key("file", dataset.name), rows, dataset.name, warnings=warnings)


def keys_among(stage_names: Iterable[str]) -> list[str]:
    return [name.removeprefix("texts.") for name in stage_names if name.startswith("texts.")]


def named_key(kind: str, name: str) -> str:
    return f"{kind}_" + re.sub(r"\W", "_", name).encode()[-80:].decode(errors="ignore")


def clean_rows(run: BaseRun, ids: pd.Index) -> pd.DataFrame:
    return run.rows.loc[ids, [*TEXT, "label"]].rename_axis("source").reset_index()


def perturbed(rows: pd.DataFrame, kind: str, seed: int) -> pd.DataFrame:
    return rows.assign(text=PERTURBATIONS[kind][1](rows["text"].tolist(), seed=seed))


def from_file(dataset: Dataset, task: Task, label_map: dict[str, str]) -> pd.DataFrame:
    return dataset.rows[TEXT].assign(label=dataset.outcomes(task, label_map), source=NO_SOURCE)


def attacked_rows(run: BaseRun) -> pd.DataFrame:
    """A run's adversarial texts, indexed by the clean text and pair."""
    if "attack" not in measured_sets(run):
        raise UserError(f"The run '{run.name}' has no adversarial texts. Make them with: secondguess attack RUN")
    rows = run.stage("texts.attack").table("rows")
    return rows[TEXT].set_axis(pd.MultiIndex.from_frame(run.rows.loc[rows["source"], TEXT]))


def replayed(run: BaseRun, attacked: pd.DataFrame, origin: str) -> tuple[pd.DataFrame, list[str]]:
    """The `attacked_rows` whose clean text is a test row of `run`, under its labels, and a warning about the rest."""
    test = ids_by_text(run.rows[run.is_test])
    kept = attacked[attacked.index.isin(test.index)]
    if kept.empty:
        raise UserError(
            f"None of the texts attacked in '{origin}' is a test row of '{run.name}'.",
            "Analyse the same file with the same {seed} for both.",
        )
    rows = clean_rows(run, pd.Index(test.loc[kept.index].to_numpy())).assign(text=kept["text"].to_numpy())
    left_out = count(len(attacked) - len(kept), "attacked text is", "attacked texts are")
    return rows, [f"{left_out} left out for not coming from this run's test rows."] if len(kept) < len(attacked) else []
