"""The stages that give every row of a run a distilled map: the head, and then one pass with it."""

from functools import cached_property

import numpy as np
import pandas as pd

from secondguess.analysis.extensions import extensions
from secondguess.analysis.locked_run import LockedRun
from secondguess.analysis.sampling import shared_rows
from secondguess.data.dataset import pairs_of
from secondguess.inference.passes import Passes
from secondguess.models.word_head import WordHead
from secondguess.options import Truncation
from secondguess.phrasing import count
from secondguess.progress import Progress
from secondguess.saliency.map_store import head_in
from secondguess.saliency.methods.distilled import FEWEST_TEXTS
from secondguess.saliency.stored import DISTILLED, HEAD, is_variant
from secondguess.saliency.teaching import MOST_TEXTS, affordable, teach
from secondguess.store.stages import StageResult, StageSpec


class Distilling:
    """The head never learns from the `sample` that measures it, nor from a copy of one of its rows."""

    def __init__(self, target: LockedRun, progress: Progress, sample: pd.Index, wanted: int, seed: int) -> None:
        """A head that is there is kept, unless fewer than the `wanted` number of texts taught it and more can."""
        self._target, self._progress, self._wanted, self._seed = target, progress, min(wanted, MOST_TEXTS), seed
        rows = self._rows = target.run.rows
        self._may_teach = ~rows["group"].isin(rows.loc[sample, "group"])

    @property
    def is_due(self) -> bool:
        store = self._target.store
        if not self._has_head:
            return HEAD in store or len(self._teachers) >= FEWEST_TEXTS or is_variant(self._target.run)
        return DISTILLED not in store or not store[DISTILLED].is_whole()

    def carry_out(self, command: list[str]) -> None:
        """The `command` rebuilds the stages."""
        target, store = self._target, self._target.store
        with store.added_by(command):
            if not self._has_head:
                for name in (HEAD, DISTILLED):
                    store.pop(name, None)
                self._add_head()
            if HEAD in store and not store.adopt(spec := StageSpec(DISTILLED, 1, {}, (store[HEAD],), is_addition=True)):
                Passes(target.runner, self._rows, store).word_maps(spec, head_in(store[HEAD]))
        target.publish()
        for extension in extensions():
            extension.catch_up(target, self._progress)

    @property
    def _has_head(self) -> bool:
        if (stage := self._target.store.get(HEAD)) is None or not stage.is_whole():
            return False
        taught = stage.array("teachers")
        return not len(taught) or (self._may_teach[taught].all() and len(taught) >= len(self._teachers))

    @cached_property
    def _teachers(self) -> pd.Index:
        """Test rows come last, in the reverse of the sample's order, so that a larger sample seldom meets them."""
        run = self._target.run
        if not self._wanted:  # Ordering the rows hashes every text.
            return self._rows.index[:0]
        (ids,) = shared_rows([self._rows[self._may_teach]], self._seed)
        rows = self._rows.loc[ids[::-1]].sort_values("split", key=lambda splits: splits == "test", kind="stable")
        rows, read = rows.head(self._wanted), run.stage("outputs").info
        reading = Truncation(**{name: read[name] for name in Truncation.declared()})
        return rows.index[: affordable(list(zip(rows["text"], rows["text_pair"], strict=True)), len(rows), reading)]

    def _add_head(self) -> None:
        store, model = self._target.store, self._target.runner.model
        own = model.info.word_head
        ids = np.array([] if own else self._teachers, dtype=np.int64)
        if model.why_not("states") or model.why_not("gradients") or not (own or len(ids) >= FEWEST_TEXTS):
            return

        def work() -> StageResult:
            head = own or self._taught()
            return StageResult({"texts": len(ids), "digest": head.digest}, arrays=head._asdict() | {"teachers": ids})

        inputs = {"own": own.digest} if own else {"teachers": ids.tolist(), "seed": self._seed}
        store.compute(StageSpec(HEAD, 1, inputs, (store["outputs"], store["rows"]), is_addition=True), work)

    def _taught(self) -> WordHead:
        run, rows = self._target.run, self._rows.loc[self._teachers]
        batch = self._target.runner.model.encode(rows["text"].tolist(), pairs_of(rows), words=True)
        targets = run.task.leading(run.logits[self._rows.index.get_indexer(rows.index)])[batch.first_rows]
        with self._progress.task(f"Teaching the distilled map on {count(len(rows), 'text')}") as advance:
            return teach(batch, targets, self._seed, advance)
