"""The work that needs a model. A page draws what is known and notes what is not; then one call runs, and it redraws.

So the quick results show first, and a new click or edit ends the call at its next report of progress.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import streamlit as st

from secondguess.analysis import browsing
from secondguess.analysis.assessment import Assessment
from secondguess.errors import UserError
from secondguess.models.batch import Texts
from secondguess.models.saliency_map import SaliencyMap
from secondguess.progress import Advance
from secondguess.run import Run
from secondguess.saliency.stored import maps_of, method_name, stored_flip, unsupported_methods
from secondguess.serving import access
from secondguess_dashboard import cache
from secondguess_dashboard.widgets import adding, text

ALLOWED, PROBLEMS = "allowed_models", "model_problems"
REPORT_SECONDS = 0.08
LOAD_HELP = "Loads the model, computes the missing maps, and keeps them with the run."
CHAT_HELP = "Sends the chat server the text again for each word, up to 500 times for SHAP, and more to flip an error."
NOT_STORED = "Not stored with this run."
NOT_YET, COMING, NO_MODEL = "Not computed yet.", "Coming…", "Not stored, and it needs the model."


class ModelCall(NamedTuple):
    run: Run
    key: object
    description: str
    work: Callable[[Advance], object]


class OnDemand:
    """A model is loaded only for a viewer who has asked for it, with the button or by opening Try it."""

    def __init__(self) -> None:
        self._waiting: list[ModelCall] = []
        self._lacking: dict[str, Run] = {}
        self._allowed: set[str] = st.session_state.setdefault(ALLOWED, set())
        self._problems: dict[object, str] = st.session_state.setdefault(PROBLEMS, {})
        self._place: Any = None

    def load(self, run: Run) -> None:
        self._allowed.add(maps_of(run).model_key)
        if (model := cache.loaded_model(run)) is None or not model.is_prepared(run):
            self._add(
                ModelCall(run, _loading_key(run), "Loading the model", lambda _: cache.live_model(run).prepare(run))
            )

    def saliency(self, run: Run, texts: Texts, method: str, target: int) -> SaliencyMap | str:
        """The map, or else a sentence on why there is none."""
        model = cache.loaded_model(run)
        if found := maps_of(run).get(texts, method, target) or (model and model.known_map(run, texts, method, target)):
            return found.saliency
        if reason := unsupported_methods(run).get(method):
            return reason

        def work(advance: Advance) -> None:
            is_row = browsing.find_text(run, texts) is not None
            cache.live_model(run).explain(run, texts, method, target, keep=is_row, advance=advance)

        key = (maps_of(run).model_key, maps_of(run).key(texts, method, target))
        return self._add(ModelCall(run, key, f"Computing {method_name(run, method)}", work))

    def flip(self, run: Run, row_id: int) -> str:
        """A sentence on the smallest deletion that flips a row, or on why there is none."""
        texts, target = run.texts_of(row_id), browsing.class_at_fault(run, row_id)
        model = cache.loaded_model(run)
        if found := stored_flip(run, row_id) or (model and model.known_flip(run, texts, target)):
            return found.sentence(run.task.name(run.rows.at[row_id, "label"]))

        def work(advance: Advance) -> None:
            cache.live_model(run).flip(run, texts, target, advance)

        key = (maps_of(run).model_key, "flip", texts, target)
        why = self._add(ModelCall(run, key, "Deleting words", work))
        return f"The smallest deletion that flips it: {why[:1].lower()}{why[1:]}"

    def assessment(self, run: Run, texts: Texts) -> Assessment | None:
        """At once, if the model is ready. MC dropout is left for a later call."""
        if (model := cache.loaded_model(run)) is None or not model.is_prepared(run):
            return None
        if sampled := model.known_assessment(run, texts):
            return sampled
        if model.needs_samples(run):
            work = partial(model.assess, run, texts, sample=True)
            self._add(ModelCall(run, (run.name, texts), "Sampling MC dropout", lambda advance: work(advance=advance)))
        return model.assess(run, texts)

    def reserve(self) -> None:
        """Keep a place here for the progress, the button or the news of a missing model."""
        self._place = st.empty()

    def finish(self) -> None:
        """Call it last: it does not return if there is work to do."""
        if self._place is None:
            return
        ready = [call for call in self._waiting if maps_of(call.run).model_key in self._allowed]
        with self._place.container(gap="xsmall"):
            for run in self._lacking.values():
                self._say_what_is_missing(run)
            if self._lacking:
                st.button("Look again", icon=":material/refresh:", on_click=self._problems.clear)
            if ready:
                self._carry_out(ready[0], left=len(ready) - 1)
                st.rerun()
            elif self._waiting:
                st.button(
                    "Explain this row",
                    icon=":material/play_arrow:",
                    help=CHAT_HELP
                    if any(call.run.record.model.kind == "chat" for call in self._waiting)
                    else LOAD_HELP,
                    on_click=self._allowed.update,
                    args=([maps_of(call.run).model_key for call in self._waiting],),
                )

    def _add(self, call: ModelCall) -> str:
        if access.is_read_only():
            return NOT_STORED
        # Another viewer may have loaded the model since.
        if _loading_key(call.run) in self._problems and (
            call.key == _loading_key(call.run) or not cache.loaded_model(call.run)
        ):
            self._lacking[call.run.name] = call.run
            return NO_MODEL
        if call.key in self._problems:
            return self._problems[call.key]
        self._waiting.append(call)
        return COMING if maps_of(call.run).model_key in self._allowed else NOT_YET

    def _carry_out(self, call: ModelCall, *, left: int) -> None:
        if cache.loaded_model(call.run) is None:
            call = ModelCall(
                call.run, _loading_key(call.run), "Loading the model", lambda _: cache.live_model(call.run)
            )
        label = call.description + (f", then {left} more" if left and call.key != _loading_key(call.run) else "")
        try:
            call.work(progress_bar(label))
        except UserError as error:
            self._problems[call.key] = error.message

    def _say_what_is_missing(self, run: Run) -> None:
        cause = self._problems[_loading_key(run)]
        text.notice([cause, "Stored maps still show, but nothing new can be computed here."], warning=True)
        if run.record.settings.trust_remote_code or "trust_remote_code" in getattr(cause, "options", ()):
            text.note("If you trust that code, a command can store the maps of a row.")
            adding.in_a_terminal(run.command("explain", "--rows=0", "--also=ROW", "--trust-remote-code"))
        elif run.record.model.kind not in ("function", "chat", "custom"):
            text.note("If you have the model in another folder, a command can tell the run where.")
            adding.in_a_terminal(run.command("explain", "--rows=0", "--model=DIR"))


def progress_bar(label: str) -> Advance:
    bar, done, reported = st.progress(0.0, label), 0.0, time.monotonic()

    def advance(share: float) -> None:
        nonlocal done, reported
        done += share
        if time.monotonic() - reported > REPORT_SECONDS:
            reported = time.monotonic()
            bar.progress(min(float(done), 1.0), label)

    return advance


def _loading_key(run: Run) -> object:
    """A change to the run, such as news of where its model is, is worth another try."""
    return run.name, cache.stamp(run.folder)
