"""Asking for a promise, and seeing whether a threshold keeps it."""

import io
import zipfile
from dataclasses import replace
from typing import Any

import streamlit as st

from secondguess.caching import cached
from secondguess.gates import findings
from secondguess.gates.certificate import Certificate
from secondguess.gates.making import make_gate
from secondguess.gates.options import Promise
from secondguess.run import Run
from secondguess.serving import access
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import RiskView
from secondguess_dashboard.widgets import adding, controls, text
from secondguess_dashboard.widgets.panels import panel

CONFIDENCES = {"90%": 0.9, "95%": 0.95, "99%": 0.99}
LISTED_CLASSES = 6


def gate_section(run: Run, view: RiskView) -> None:
    left, right = st.columns([1, 3])
    with left, st.card("Promise"):
        certificate = _certificate(run, _promise(run, view))
    table = certificate.classes.sort_values("rows", kind="stable")
    with right, panel("Certified gate", name="gate", numbers=lambda: table, help=HELP["gate"]):
        text.lead(findings.verdict(certificate))
        text.findings(findings.details(certificate))
        if warnings := findings.warnings(certificate):
            text.notice(warnings, warning=True)
        if certificate.certified:
            _classes(table)
        if certificate.certified and not run.has("model"):
            text.note(
                "The outputs were imported, so there is no model to save a gate for. Apply the threshold yourself."
            )
        elif certificate.certified and not access.is_read_only():
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                label, icon = "Download the gate", ":material/download:"
                st.download_button(label, lambda: zipped(certificate), "gate.zip", icon=icon, on_click="ignore")
                adding.in_a_terminal(run.command("gate", *certificate.promise.flags(), "--out=gate"))


@cached(8)
def _certificate(run: Run, promise: Promise) -> Certificate:
    return Certificate(run, promise)


def _promise(run: Run, view: RiskView) -> Promise:
    def share(label: str, field: str) -> float | None:
        options: dict[str, Any] = {"step": 0.5, "format": "%g", "help": HELP[field], "placeholder": "No limit"}
        chosen = controls.number(view, field, label, 0.01, 99.0, **options)
        return None if chosen is None else round(chosen / 100, 10)

    risk = share("Most errors among accepted, %", "max_risk") or 0.05
    sure = controls.segments(view, "sure", "With confidence", list(CONFIDENCES))
    keys = {run.estimator_name(key): key for key in run.estimators}
    recommended = f"{run.estimator_name(run.recommendation.estimator)} (recommended)"
    name = controls.select_any(view, "gate_by", "By", list(keys), placeholder=recommended, help=HELP["gate_by"])
    of_class = controls.select_any(view, "watch", "Also bound one class", run.task.label_classes, placeholder="None")
    limits = (
        [None, None]
        if of_class is None
        else [
            share("Most of it missed, %", "max_missed"),
            share("Most of the others flagged, %", "max_false_flags"),
        ]
    )
    promise = Promise(risk, CONFIDENCES[sure], of_class, limits[0], limits[1], estimator=keys.get(name or ""))
    if not run.has("model"):
        return promise
    rate = share("Shortlist holds the class, %", "shortlist") or Promise.shortlist_rate
    by_class = controls.switch(view, "by_class", "For each class", help=HELP["shortlist_by_class"])
    return replace(promise, shortlist_rate=rate, shortlist_by_class=by_class)


def _classes(table: Any) -> None:
    columns = st.column_config
    shares = {
        "automated": ("Automated", "automated"),
        "missed": ("Missed", "max_missed"),
        "falsely_flagged": ("Falsely flagged", "max_false_flags"),
        "risk": ("Wrong when accepted", "class_risk"),
    }
    st.dataframe(
        table.assign(**(100 * table[list(shares)])),
        column_config={
            "class": columns.TextColumn("Class"),
            "rows": columns.NumberColumn("Test rows", format="localized"),
        }
        | {name: columns.NumberColumn(title, help=HELP[key], format="%.1f%%") for name, (title, key) in shares.items()},
        hide_index=True,
        placeholder="–",
        height="content" if len(table) <= LISTED_CLASSES else 250,
        alt="What the gate does to each class",
    )


def zipped(certificate: Certificate) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in make_gate(certificate.run, certificate.promise)[1].items():
            archive.writestr(f"gate/{name}", content)
    return file.getvalue()
