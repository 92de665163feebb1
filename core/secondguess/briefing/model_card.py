"""The evaluation section of a Hugging Face model card. A card is public, so it never quotes the rows."""

import re
from pathlib import Path

import pandas as pd

from secondguess.analysis import reports
from secondguess.briefing.summary import Summary
from secondguess.errors import UserError
from secondguess.files.outputs import Origin, named_by
from secondguess.files.permissions import EVERYONE
from secondguess.files.writing import replacing, require_file_name
from secondguess.phrasing import count, percent
from secondguess.reporting.tables import Table, markdown_text

START, END = "<!-- secondguess writes from here, and replaces any edits -->", "<!-- secondguess writes to here -->"
HEADING = re.compile(r"^## Evaluation[ \t]*(?=\r?$)", re.MULTILINE)
MOST_CLASSES = 20


def card_text(path: Path, summary: Summary, origin: Origin) -> str:
    """What the file is to hold: all that it has, with the section added or brought up to date."""
    with named_by("model_card"):
        require_file_name(path, (".md",), "an .md")
        origin.require_spared(path)
    summary.run.require("labels", "A model card's evaluation")
    try:
        card = path.read_bytes().decode() if path.exists() else ""
    except UnicodeDecodeError:
        raise UserError(f"{path} is not in UTF-8, as a model card must be. Save it so.") from None
    if (card.count(START), card.count(END)) not in ((0, 0), (1, 1)) or card.find(END) < card.find(START):
        raise UserError(
            f"The marks around the section that secondguess wrote in {path} are damaged. Remove that section."
        )
    newline = "\r\n" if "\r\n" in card else "\n"
    section = (2 * newline).join([START, *(part.replace("\n", newline) for part in _parts(summary)), END])
    if START in card:
        return card.partition(START)[0] + section + card.partition(END)[2]
    if heading := HEADING.search(card):
        return f"{card[: heading.end()]}{2 * newline}{section}{card[heading.end() :]}"
    return (2 * newline).join(filter(None, [card.rstrip(), "## Evaluation", section])) + newline


def write_card(path: Path, text: str, origin: Origin) -> None:
    """A card that is there keeps its readers."""
    with replacing(path.resolve(), EVERYONE if path.exists() else origin.readers) as temporary:
        temporary.write_bytes(text.encode(errors="replace"))


def _parts(summary: Summary) -> list[str]:
    summary = Summary(summary.run, risk=summary.risk, texts=False)
    run, found = summary.run, summary.run.evaluation
    low, high = found["accuracy_interval"]
    figures = [
        [
            "Exact match" if run.task.multi_label else "Accuracy",
            f"{percent(found['accuracy'])} ({percent(low)} to {percent(high)})",
        ],
        ["Macro-F1", percent(found["macro_f1"])],
        *([["Micro-F1", percent(found["micro_f1"])]] if run.task.multi_label else []),
        ["Expected calibration error", f"{found['calibration']['raw']['ece']:.3f}"],
        *([f"Automated at {one.limit} errors", percent(one.share)] for one in summary.offers if one.share is not None),
    ]
    classes = reports.class_table(run).query("rows > 0").nsmallest(MOST_CLASSES, "recall")
    shares = classes[["precision", "recall"]].map(lambda share: "–" if pd.isna(share) else percent(share))
    by_class = zip(
        classes["class"], classes["rows"].map("{:,}".format), shares["precision"], shares["recall"], strict=True
    )
    tested = f"{count(run.split_sizes['test'], 'labelled text')}"
    parts = [
        "### Testing data",
        markdown_text(
            " ".join([f"The model was tested on {tested}. The accuracy comes with its 95% interval.", *summary.caveats])
        ),
        "### Results",
        _table(figures, ["Metric", "Value"]),
        markdown_text(summary.automation),
        f"These are the {MOST_CLASSES} weakest classes." if len(run.classes) > MOST_CLASSES else "",
        _table(list(map(list, by_class)), ["Class", "Texts", "Precision", "Recall"]),
    ]
    if lead := summary.problems_lead:
        told = (f"- {markdown_text(f'{one.name}. {one.size}')}" for one in summary.problems)
        parts += ["### Known weaknesses", markdown_text(lead), "\n".join(told)]
    return list(filter(None, parts))


def _table(lines: list[list[str]], headers: list[str]) -> str:
    cells = pd.DataFrame(lines, columns=headers)
    return Table("", cells, cells).to_markdown().rstrip()
