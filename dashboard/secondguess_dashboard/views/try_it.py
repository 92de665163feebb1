"""Try it: what happens if I change the text?"""

from typing import Any, Literal

import pandas as pd
import streamlit as st

from secondguess.analysis import assessment, browsing
from secondguess.analysis.assessment import Assessment
from secondguess.errors import UserError
from secondguess.models.batch import Texts
from secondguess.models.saliency_map import SaliencyMap
from secondguess.phrasing import percent
from secondguess.reporting import shading
from secondguess.reporting.charts.classes import probability_change
from secondguess.reporting.charts.selective import uncertainty_percentiles
from secondguess.reporting.exhibit import Exhibit
from secondguess.reporting.shading import Line
from secondguess.run import Run
from secondguess.saliency.methods import METHODS
from secondguess.saliency.presenter import map_line
from secondguess.saliency.stored import method_name, possible_methods, usual_method
from secondguess_dashboard import cache
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import TryItView
from secondguess_dashboard.widgets import controls, keeping, sample, text
from secondguess_dashboard.widgets.on_demand import OnDemand
from secondguess_dashboard.widgets.panels import chart, panel
from secondguess_dashboard.widgets.row_picker import pick_row

QUICKEST_FIRST = ["attention", "distilled", "soft_deletion", "occlusion", "integrated_gradients", "shap"]
CHAT_MAPS = "Occlusion sends it again for each word, and SHAP up to 500 times."
LONG_TEXT = 1500
"""In characters. The other maps of a longer text take minutes on a CPU, so they wait to be asked for."""


def editor(run: Run, view: TryItView, original: Texts | None, typed: Texts) -> None:
    labels = ["Text", "Second text"][: len(typed)]
    # A pair's boxes are half as wide.
    length = len(labels) * max(map(len, original or [""]))
    height = 200 if length > 600 else 135 if length > 280 else 90
    keys = [controls.key_for(f"editor_{part}", passage) for part, passage in enumerate(typed)]

    def edited() -> None:
        texts = tuple(st.session_state.get(key, passage) for key, passage in zip(keys, typed, strict=True))
        if original is None and problem_with(texts) is None:
            view.change("edit", first=cache.keep_typed(texts))
        else:
            view.change(edit=None if texts == original else cache.keep_typed(texts))

    shown: Literal["visible", "collapsed"] = "visible" if run.has_pairs else "collapsed"
    hint = "Type a text, and press Ctrl+Enter"
    for column, label, key, passage in zip(st.columns(len(labels)), labels, keys, typed, strict=True):
        column.text_area(
            label, passage, key=key, height=height, placeholder=hint, label_visibility=shown, on_change=edited
        )


def problem_with(texts: Texts) -> str | None:
    try:
        assessment.require_text(texts)
    except UserError as error:
        return error.message
    return None


def kept_texts(run: Run, key: str | None) -> Texts | None:
    texts = cache.typed_texts(key)
    if key is not None and texts is None:
        st.toast("Typed texts are kept only while the dashboard runs, and this link's is gone.", icon=":material/info:")
    return texts if texts and len(texts) == 1 + run.has_pairs else None


def lines_of(
    on_demand: OnDemand, run: Run, sides: dict[str, Assessment], methods: list[str], target: int | None
) -> dict[str, list[Line]]:
    """A method has one scale on both sides. The edit's maps are asked for first, since they are the news."""
    found: dict[tuple[str, str], SaliencyMap | str] = {}
    for key in sorted(methods, key=lambda key: QUICKEST_FIRST.index(key) if key in QUICKEST_FIRST else len(METHODS)):
        for side, known in reversed(sides.items()):
            stored = known.attention if key == "attention" else None
            found[side, key] = stored or on_demand.saliency(
                run, known.texts, key, known.leading if target is None else target
            )
    scales = {key: shading.strongest(*(found[side, key] for side in sides)) for key in methods}
    return {
        side: [map_line(key, method_name(run, key), found[side, key], "", scales[key]) for key in methods]
        for side in sides
    }


def side_card(
    run: Run, title: str, known: Assessment, lines: list[Line], *, label: Any, target: int | None, narrow: bool
) -> None:
    name = run.classes[known.leading if target is None else target]
    tone = "" if label is None else "right" if label == known.prediction else "wrong"
    facts: list[text.Fact] = [("predicted", run.task.name(known.prediction), tone)]
    if run.calibrated_variant != "raw":
        facts.append(("calibrated", percent(assessment.chance_of(run, known.calibrated, known))))
    facts.append(("raw", percent(assessment.chance_of(run, known.raw, known))))
    facts += [] if label is None else [("true", run.task.name(label), "right")]
    with (card := st.card(title, key=title.split()[0].lower(), help=HELP["sides"])):
        with card.header_extras:
            keeping.button(
                title, lambda: Exhibit.of_text(f"{title} text", facts, lines, name, truncated=known.truncated)
            )
        text.facts(facts)
        st.html(shading.aligned(known.texts, lines, narrow=narrow))
        text.legend(
            name if any(METHODS[line.method].depends_on_class for line in lines) else None, truncated=known.truncated
        )
        cut = ["This text is longer than the model can read, so it saw only a part."] if known.truncated else []
        if remarks := cut + [remark for line in lines for remark in shading.remarks(line)]:
            text.note(" ".join(remarks))


def charts(run: Run, sides: dict[str, Assessment], target: int | None) -> None:
    *earlier, now = sides.values()
    before = earlier[0] if earlier else None
    left, right = st.columns(2)
    scores = assessment.percentile_change(run, now, before)
    with (
        left,
        panel("Uncertainty under each estimator", name="percentiles", numbers=scores.copy, help=HELP["estimators"]),
    ):
        chart(
            uncertainty_percentiles(scores),
            name="percentiles",
            has_texts=False,
            alt="The text's percentile under each estimator",
        )
        if before and scores["estimator"].str.startswith("mc_").any():
            text.note("The MC scores rest on a few random passes, so they can move far by chance.")
    classes = assessment.probability_change(run, now, before, also=target)
    title = "Raw probabilities" if run.calibrated_variant == "raw" else "Calibrated probabilities"
    with right, panel(title, name="probabilities", numbers=classes.copy, help=HELP["variants"]):
        chart(
            probability_change(classes),
            name="probabilities",
            has_texts=False,
            alt="The probabilities of the likeliest classes",
        )
    if not run.has("labels"):
        return
    terms = [known.terms.assign(id=side) for side, known in sides.items() if known.terms is not None]
    rows = pd.Series(list(sides), index=list(sides))
    sample.force_panel(run, rows, title="Why SUE scores it so", name="force", terms=pd.concat(terms) if terms else None)


def assess(
    on_demand: OnDemand, run: Run, row_id: int | None, first: Texts | None, typed: Texts | None
) -> dict[str, Assessment]:
    """The original and the edit, as far as they are known."""
    edited = on_demand.assessment(run, typed) if typed and typed != first else None
    original = on_demand.assessment(run, first) if first else None
    # A row's stored scores come from other dropout masks and other folds, which would look like an edit's doing.
    if row_id is not None and edited is None:
        original = assessment.of_row(run, row_id)
    return {side: known for side, known in (("Original", original), ("Edited", edited)) if known}


def choose_methods(run: Run, view: TryItView, *, is_long: bool) -> list[str]:
    names = {method_name(run, key): key for key in possible_methods(run) if key != "random"}
    is_costly = is_long or run.record.model.kind == "chat"
    left_out = set(METHODS) - {"soft_deletion"} if is_costly else {"attention", "distilled"}
    usual = [name for name, key in names.items() if key == usual_method(run) or key not in left_out]
    chosen = usual if view.methods is None else [name for name in view.methods if name in names]
    shown = controls.showing("methods", chosen, lambda picked: view.change(methods=tuple(picked)))
    st.pills("Methods", list(names), selection_mode="multi", default=chosen, label_visibility="collapsed", **shown)
    return [key for name, key in names.items() if name in chosen]


def choose_label(run: Run, view: TryItView, row_id: int | None) -> int | None:
    """With several labels, both sides are explained for the same one."""
    if not run.task.multi_label:
        return None
    hint = "Evidence for: " + ("the likeliest" if row_id is None else "the label at fault")
    name = controls.select_any(
        view, "class_", "Evidence for", run.classes, placeholder=hint, label_visibility="collapsed", width=240
    )
    if name is not None:
        return run.classes.index(name)
    return None if row_id is None else browsing.class_at_fault(run, row_id)


def main() -> None:
    run, view, on_demand = cache.current_run(), TryItView.read(), OnDemand()
    on_demand.load(run)
    answer = st.container(key="answer")
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        picked = pick_row(run, view.row, lambda row: view.change("own", "first", "edit", row=row), own=view.own)
        st.button(
            "Your own text", icon=":material/edit_note:", on_click=lambda: view.change("row", "first", "edit", own=True)
        )
    row_id = None if view.own else picked
    original = kept_texts(run, view.first) if row_id is None else run.texts_of(row_id)
    typed = kept_texts(run, view.edit) or original or ("",) * (1 + run.has_pairs)
    editor(run, view, original, typed)
    with st.container(horizontal=True, vertical_alignment="center"):
        # Leaving the text area sends its text, so the button needs to do nothing more.
        st.button("Predict", type="primary", icon=":material/play_arrow:")
        st.button("Undo edits", on_click=view.change, args=("edit",), disabled=original in (None, typed))
        methods = choose_methods(run, view, is_long=sum(map(len, original or typed)) > LONG_TEXT)
        target = choose_label(run, view, row_id)
        with st.container():
            on_demand.reserve()

    if run.record.model.kind == "chat":
        text.note(f"Each text is sent to {run.record.settings.endpoint}. {CHAT_MAPS}")
    problem = problem_with(typed)
    sides = assess(on_demand, run, row_id, original, None if problem else typed)
    with answer:
        if problem:
            text.lead(problem)
        elif sides and (now := list(sides.values())[-1]).texts == typed:
            text.lead(assessment.outcome(run, now, sides.get("Original") if "Edited" in sides else None))
        else:
            text.lead("The edit is read as soon as the model is there.")
    if sides:
        lines = lines_of(on_demand, run, sides, methods, target)
        label = None if row_id is None or not run.has("labels") else run.rows.at[row_id, "label"]
        for column, (side, known) in zip(st.columns(len(sides)), sides.items(), strict=True):
            with column:
                side_card(
                    run,
                    side,
                    known,
                    lines[side],
                    label=label if side == "Original" else None,
                    target=target,
                    narrow=len(sides) > 1,
                )
        charts(run, sides, target)
    on_demand.finish()


main()
