"""The stages that search for adversarial texts. The attack's own models load only if a stage has to run."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from secondguess.data.dataset import hash_frame, pairs_of
from secondguess.inference.runner import Runner
from secondguess.models.huggingface.predictor import collect_models
from secondguess.models.predictor import Predictor
from secondguess.phrasing import count
from secondguess.progress import Advance, Progress, part_of
from secondguess.shift.options import AttackOptions
from secondguess.shift.sets import add_set
from secondguess.store.stages import Stage, StageResult, StageSpec, StageStore

if TYPE_CHECKING:
    from secondguess.shift.synonyms.similarity import Similarity
    from secondguess.shift.synonyms.substitutes import Substitutes

Span = tuple[int, int]
Proposals = dict[Span, list[str]]

ROWS_PER_STAGE = 50
STRETCH_GAP = 200
"""Characters that the model did not read, beyond which the words on either side are separate stretches."""
TAIL_MARGIN = 500


class Adversary:
    """Attacks one run after another. Synonyms do not depend on the victim, so they are proposed once."""

    def __init__(self, options: AttackOptions, device: str, progress: Progress) -> None:
        self._options, self._device, self._progress = options, device, progress
        self._proposed: dict[str, Proposals] = {}

    def attack(self, store: StageStore, runner: Runner, clean: pd.DataFrame) -> str:
        """Add the set `attack` for these `clean_rows`. A stop loses at most `ROWS_PER_STAGE` of them."""
        options, parts = self._options, []
        search = {"budget": options.budget, "min_similarity": options.min_similarity}
        runner.announce(work := f"Attacking {count(len(clean), 'row')}", len(clean) * options.budget)
        with self._progress.task(work) as advance:
            for start in range(0, len(clean), ROWS_PER_STAGE):
                rows = clean.iloc[start : start + ROWS_PER_STAGE]
                spec = StageSpec(
                    f"search.{start}", 1, {"rows": hash_frame(rows), **search}, (store["outputs"],), is_addition=True
                )
                step = part_of(advance, len(rows) / len(clean))
                if store.adopt(spec):
                    step(1.0)
                parts.append(store.compute(spec, partial(self._search, runner, rows, search, step)).table("rows"))
        rows = pd.concat(parts, ignore_index=True)
        changed = rows[rows["words_changed"] > 0]
        # The sample is in random order already.
        checked = changed.head(options.check_rows)
        check = self._check(store, clean["text"][checked.index], checked["text"]) if len(checked) else None
        if check is not None:
            rows["contradicts"] = pd.Series(check.array("contradicts"), index=checked.index, dtype="boolean")
        figures = attack_figures(rows) | search | {"check": check and check.info}
        return add_set(store, "attack", rows, "Adversarial texts", attack=figures)

    def _search(self, runner: Runner, rows: pd.DataFrame, options: dict[str, Any], advance: Advance) -> StageResult:
        from secondguess.models.huggingface.hardware import return_free_memory

        found = search_rows(runner, rows, self._propose, self._similarity, advance, **options)
        return_free_memory()  # Four models' batches of ever new sizes leave holes in the heap.
        return StageResult(tables={"rows": found}, device=str(runner.model.device))

    def _propose(self, texts: list[str], advance: Advance) -> list[Proposals]:
        if new := [text for text in dict.fromkeys(texts) if text not in self._proposed]:
            self._proposed |= zip(new, self._substitutes.propose(new, advance), strict=True)
        else:
            advance(1.0)
        return [self._proposed[text] for text in texts]

    def _check(self, store: StageStore, originals: pd.Series, changed: pd.Series) -> Stage:
        def compute() -> StageResult:
            from secondguess.shift.synonyms.contradiction import NLI_MODEL, contradicted

            for name in ("_substitutes", "_similarity"):
                vars(self).pop(name, None)
            collect_models()  # Makes room for the next one.
            with self._progress.task("Checking the meaning") as advance:
                found = contradicted(originals.tolist(), changed.tolist(), device=self._device, advance=advance)
            info = {"model": NLI_MODEL, "rows": len(found), "contradictory": int(found.sum())}
            return StageResult(info, arrays={"contradicts": found})

        texts = hash_frame(pd.DataFrame({"original": originals, "changed": changed}))
        return store.compute(
            StageSpec("contradictions", 1, {"texts": texts}, (store["outputs"],), is_addition=True), compute
        )

    @cached_property
    def _substitutes(self) -> Substitutes:
        from secondguess.shift.synonyms.substitutes import Substitutes

        return Substitutes(device=self._device)

    @cached_property
    def _similarity(self) -> Similarity:
        from secondguess.shift.synonyms.similarity import Similarity

        return Similarity(device=self._device)


def search_rows(
    runner: Runner,
    rows: pd.DataFrame,
    propose: Callable[[list[str], Advance], list[Proposals]],
    similarity: Callable[[list[str], list[str]], np.ndarray],
    advance: Advance,
    **options: Any,
) -> pd.DataFrame:
    """`rows` with each `text` attacked, and the outcome. Only words that the model reads are changed."""
    from secondguess.shift.synonyms.search import attack_texts

    texts = rows["text"].tolist()
    pairs = pairs_of(rows)
    stretches = read_stretches(runner.model, texts, pairs)
    passages = [text[start:end] for text, spans in zip(texts, stretches, strict=True) for start, end in spans]
    proposed = iter(propose(passages, part_of(advance, 0.5)))
    substitutes = [
        {(start + a, start + b): words for start, _ in spans for (a, b), words in next(proposed).items()}
        for spans in stretches
    ]
    # Each query would otherwise tokenize all of a long text, only to cut it. A pair's share depends on its length.
    only_start = runner.model.reading.long == "start" and pairs is None
    ends = [spans[-1][1] + TAIL_MARGIN if only_start and spans else None for spans in stretches]
    found = attack_texts(
        lambda texts, pairs: runner.model.encode(texts, pairs).predict().logits,
        [text[:end] for text, end in zip(texts, ends, strict=True)],
        pairs,
        rows["label"].to_numpy(),
        substitutes,
        similarity,
        task=runner.task,
        advance=part_of(advance, 0.5),
        **options,
    )
    found["text"] += np.array([text[end:] if end else "" for text, end in zip(texts, ends, strict=True)], dtype=object)
    return rows.drop(columns="text").reset_index(drop=True).join(found)


def read_stretches(model: Predictor, texts: list[str], pairs: list[str] | None) -> list[list[Span]]:
    """The parts of each text that the model reads."""
    if model.why_not("words"):
        return [[(0, len(text))] for text in texts]
    batch = model.encode(texts, pairs, words=True)
    found = []
    for text in batch.distinct_of_row:
        _, starts, ends = (spans := batch.spans[text])[spans[:, 0] == 0].T
        breaks = np.flatnonzero(starts[1:] - ends[:-1] > STRETCH_GAP)
        bounds = np.append(starts[:1], starts[breaks + 1]).tolist(), np.append(ends[breaks], ends[-1:]).tolist()
        found.append(list(zip(*bounds, strict=True)))
    return found


def attack_figures(rows: pd.DataFrame) -> dict[str, Any]:
    """The success rate is among the rows that the model had right."""
    outcomes = {name: int((rows["outcome"] == name).sum()) for name in ("flipped", "failed", "already wrong")}
    tried, flipped = rows[rows["outcome"] != "already wrong"], rows[rows["outcome"] == "flipped"]
    return {
        **{name.replace(" ", "_"): number for name, number in outcomes.items()},
        "success_rate": len(flipped) / len(tried) if len(tried) else None,
        "mean_queries": float(tried["queries"].mean()) if len(tried) else None,
        "mean_words_changed": float(flipped["words_changed"].mean()) if len(flipped) else None,
    }
