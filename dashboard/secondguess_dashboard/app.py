"""The frame around every page."""

from pathlib import Path

import streamlit as st

from secondguess.errors import UserError
from secondguess_dashboard import view_state
from secondguess_dashboard.widgets import frame, text

ASSETS = Path(__file__).with_name("assets")
PAGES = {
    "overview": ("Overview", "dashboard", "How far can this model be trusted?"),
    "failures": ("Failures", "report", "Where is it confidently wrong?"),
    "atoms": ("Atoms", "bubble_chart", "What do the failures have in common?"),
    "review": ("Review", "rule", "Which labels are wrong?"),
    "saliency": ("Saliency", "ink_highlighter", "Which words decided?"),
    "calibration": ("Calibration", "balance", "Does 90% mean 90%?"),
    "risk": ("Risk and coverage", "show_chart", "Which predictions should go to a person?"),
    "try_it": ("Try it", "edit", "What happens if I change the text?"),
    "studies": ("Studies", "groups", "What did the experts find helpful?"),
}

st.set_page_config(page_title="secondguess", page_icon=ASSETS / "icon.svg", layout="wide")
st.logo(ASSETS / "icon.svg")
st.html(ASSETS / "style.css")

pages = [
    st.Page(f"views/{name}.py", title=title, icon=f":material/{icon}:") for name, (title, icon, _) in PAGES.items()
]
page = st.navigation(pages, position="top")
try:
    question = next(question for title, _, question in PAGES.values() if title == page.title)
    if frame.runless_header(question) if page.title == "Studies" else frame.header(question):
        view_state.follow()
        page.run()
except UserError as error:
    text.notice([str(error)], warning=True)
