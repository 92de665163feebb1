"""Saliency: which words decided, and which explanation is faithful?"""

from typing import NamedTuple

import pandas as pd
import streamlit as st

from secondguess.analysis import browsing
from secondguess.metrics import map_entropy
from secondguess.models.saliency_map import SaliencyMap
from secondguess.phrasing import percent, shorten
from secondguess.reporting import shading
from secondguess.reporting.exhibit import Exhibit
from secondguess.reporting.facts import outcome_facts
from secondguess.reporting.shading import Line
from secondguess.run import Run
from secondguess.saliency import results as saliency_results
from secondguess.saliency.figures import head_attention
from secondguess.saliency.methods import METHODS
from secondguess.saliency.presenter import map_line
from secondguess.saliency.stored import (
    has_trained_attention,
    impossible_methods,
    method_name,
    one_pass_map,
    possible_methods,
    refusals,
)
from secondguess_dashboard import cache
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import SaliencyView
from secondguess_dashboard.widgets import controls, keeping, text
from secondguess_dashboard.widgets.driving_words import driving_words
from secondguess_dashboard.widgets.faithfulness import methods_compared
from secondguess_dashboard.widgets.on_demand import OnDemand
from secondguess_dashboard.widgets.panels import chart, panel
from secondguess_dashboard.widgets.row_picker import pick_row, row_links

NO_RUN = "(no other run)"
COMPARED = ("attention", "shap")
READING = "Each line has its own scale; point at a word for its score."
WEIGHTS = "For {}, the shading is weight alone, and for no class."


class Subject(NamedTuple):
    """A run, the text's row in it, and the class to explain."""

    run: Run
    row_id: int
    target: int

    @classmethod
    def of(cls, run: Run, row_id: int, of_class: str | None) -> "Subject":
        """Another model may spell the class in another case, or lack it."""
        same = [name for name in run.classes if of_class and name.casefold() == of_class.casefold()]
        if same:
            return cls(run, row_id, run.classes.index(of_class if of_class in same else same[0]))
        return cls(run, row_id, browsing.class_at_fault(run, row_id))

    def find(self, on_demand: OnDemand, method: str) -> SaliencyMap | str:
        return on_demand.saliency(self.run, self.run.texts_of(self.row_id), method, self.target)

    def line(self, on_demand: OnDemand, method: str, detail: str = "") -> Line:
        stored = one_pass_map(self.run, self.run.rows.index.get_loc(self.row_id), method)
        is_turned = self.target != self.run.leading_class(self.row_id) and not METHODS[method].depends_on_class
        return map_line(
            method,
            method_name(self.run, method) + (" (same for any class)" if is_turned else ""),
            stored or self.find(on_demand, method),
            detail,
        )


def choose_other_run(run: Run, view: SaliencyView) -> Run | None:
    others = [other for other in cache.other_runs(run) if other.has("model")]
    default = browsing.counterpart(run, others)
    names = [NO_RUN, *(other.name for other in others)]
    name = controls.select(
        view, "beside", "Beside the run", names, start=names.index(default.name) if default else 0, width=190
    )
    return None if name == NO_RUN else cache.named_run(name)


def maps_panel(on_demand: OnDemand, own: Subject, other: Subject | None) -> None:
    run, row = own.run, own.run.rows.loc[own.row_id]
    name = run.classes[own.target]
    lines = [own.line(on_demand, method) for method in possible_methods(run)]
    facts = outcome_facts(run, own.row_id)
    if other:
        theirs, their_class = other.run.rows.loc[other.row_id], other.run.classes[other.target]
        turned = f", for {shorten(their_class, 30)}" if their_class.casefold() != name.casefold() else ""
        lines += [
            other.line(on_demand, key, other.run.name + turned * METHODS[key].depends_on_class)
            for key in COMPARED
            if key in possible_methods(other.run)
        ]
        says = f"{other.run.task.name(theirs['prediction'])}, {percent(theirs['confidence'])}"
        facts.append((other.run.name, says, "wrong" if theirs["wrong"] else "right" if other.run.has("labels") else ""))

    title = f"{run.row_title(own.row_id)} under each method"
    with (card := panel(title, name="maps", numbers=lambda: word_table(lines), help=HELP["methods"])):
        with card.header_extras:
            keeping.button("maps", lambda: Exhibit.of_text(title, facts, lines, name, truncated=bool(row["truncated"])))
        with st.container(horizontal=True, vertical_alignment="center"):
            text.facts(facts)
            text.legend(name, truncated=bool(row["truncated"]))
            row_links(run, own.row_id, "try_it")
        st.html(shading.aligned(run.texts_of(own.row_id), lines))
        real = [line for line in lines if line.method != "random" and not line.detail]
        if strongest := [(f"strongest by {line.label}", words) for line in real if (words := shading.far_words(line))]:
            text.facts(strongest)
        if row["wrong"]:
            text.note(on_demand.flip(run, own.row_id))
        on_demand.reserve()
        if remarks := [remark for line in lines if not line.detail for remark in shading.remarks(line)]:
            text.notice(remarks, warning=True)
        sums = [
            shading.adding_up(line)
            for line in lines[: len(possible_methods(run))]
            if isinstance(line.found, SaliencyMap) and line.found.gap is not None and not line.found.is_incomplete
        ]
        unsigned = [method_name(run, key) for key in ("attention", "distilled") if key in possible_methods(run)]
        weights = [WEIGHTS.format(" and ".join(unsigned))] if unsigned else []
        text.note(" ".join([READING, *weights, *sums, *refusals(impossible_methods(run))]))


def word_table(lines: list[Line]) -> pd.DataFrame:
    return pd.DataFrame(
        {"method": line.method, "other_run": line.detail, **word._asdict()}
        for line in lines
        if isinstance(line.found, SaliencyMap)
        for word in line.found.words
    )


def heads_panel(subject: Subject, found: SaliencyMap | str, *, name: str, strongest: float) -> None:
    title = f"Each head's attention, {'with' if has_trained_attention(subject.run) else 'without'} sparsity training"
    if isinstance(found, str) or found.heads is None or not found.heads.size:
        with st.card(title):
            text.facts([("run", subject.run.name)])
            text.note(found if isinstance(found, str) else "The model read no word of this text.")
        return
    words = [word.text for word in found.words]
    table = pd.DataFrame({"word": words} | {f"head_{n}": line for n, line in enumerate(found.heads, start=1)})
    with panel(title, name=name, numbers=lambda: table, help=HELP["heads"]):
        spread = pd.Series(map(map_entropy, found.heads)).mean()
        facts: list[text.Fact] = [("run", subject.run.name), ("on words", percent(found.heads.sum(axis=1).mean(), 0))]
        text.facts(facts + ([("mean entropy", f"{spread:.2f}")] if pd.notna(spread) else []))
        chart(head_attention(words, found.heads, strongest=strongest), name=name, alt="Each head's weight on each word")


def heads_panels(on_demand: OnDemand, subjects: list[Subject], other_run: Run | None) -> None:
    found = [subject.find(on_demand, "attention") for subject in subjects]
    weights = [one.heads.max(initial=0) for one in found if isinstance(one, SaliencyMap) and one.heads is not None]
    for number, column in enumerate(st.columns(len(subjects))):
        with column:
            heads_panel(subjects[number], found[number], name=f"heads_{number}", strongest=max(weights, default=1))
    is_trained = has_trained_attention(subjects[0].run)
    if other_run is None or has_trained_attention(other_run) == is_trained:
        kind = "plain" if is_trained else "TATU"
        text.note(
            f"To see what sparsity training does, train a {kind} model, analyse the same file with it, "
            "and choose its run under Beside the run."
        )


def main() -> None:
    run, view, on_demand = cache.current_run(), SaliencyView.read(), OnDemand()
    text.lead(saliency_results.verdict(run))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        picker = st.container(horizontal=True, vertical_alignment="bottom", wrap=False, key="picker")
        hint = "The label at fault" if run.task.multi_label else "The prediction"
        of_class = controls.select_any(view, "class_", "Evidence for", run.classes, placeholder=hint, width=190)
        other_run = choose_other_run(run, view)
    with picker:
        row_id = pick_row(run, view.row, lambda row: view.change(row=row), shared_with=other_run)
    own, other = Subject.of(run, row_id, of_class), None
    if other_run and (their_id := browsing.find_text(other_run, run.texts_of(row_id))) is not None:
        other = Subject.of(other_run, their_id, of_class)
    elif other_run:
        text.note(f"This text is not a row of the run {other_run.name}.")
    maps_panel(on_demand, own, other)
    if subjects := [one for one in (own, other) if one and "attention" in possible_methods(one.run)]:
        heads_panels(on_demand, subjects, other_run)
    driving_words(run, view)
    methods_compared(run, view)
    on_demand.finish()


main()
