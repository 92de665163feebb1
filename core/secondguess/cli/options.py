"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

DATA, MODEL, ESTIMATORS, DASHBOARD = "Reading the data", "Running the model", "Estimators", "Dashboard"

Data = Annotated[
    Path,
    Argument(help="A CSV, TSV, JSON, Parquet or Excel file, a saved data set, or hf:OWNER/NAME#SPLIT.", metavar="DATA"),
]
RunName = Annotated[str, Argument(help="A run's name, as `list` shows it.", metavar="RUN")]
Json = Annotated[bool, Option("--json", help="Print one JSON object on stdout, and nothing else.")]
Workspace = Annotated[
    Path | None,
    Option(
        help="The folder that holds cached_runs. Default: $SECONDGUESS_WORKSPACE, or this folder.",
        metavar="DIR",
    ),
]


def _column(help: str) -> object:
    return Option(help=help, metavar="COLUMN", rich_help_panel=DATA)


Text = Annotated[str | None, _column("The text's column: a name, or a position from 0. Guessed if left out.")]
Pair = Annotated[str | None, _column("The second text's column, or 'none'. Guessed if left out.")]
Label = Annotated[str | None, _column("The label's column, one-hot columns as a,b,c, or 'none'. Guessed if left out.")]
Group = Annotated[str | None, _column("Rows with the same value here stay in one split.")]
Encoding = Annotated[str | None, Option(help="The file's encoding, if not UTF-8.", rich_help_panel=DATA)]
Quoting = Annotated[
    str | None,
    Option(
        help="Whether double quotes enclose cells, single ones do, or none do.",
        metavar="csv|single|none",
        rich_help_panel=DATA,
    ),
]
Header = Annotated[
    bool | None,
    Option(
        "--header/--no-header",
        help="Whether the first row names the columns. Guessed if left out.",
        show_default=False,
        rich_help_panel=DATA,
    ),
]
Separator = Annotated[
    str | None, Option(help="',', ';', '|', tab, or none for one column. Guessed if left out.", rich_help_panel=DATA)
]
Sheet = Annotated[str | None, Option(help="Which sheet of an Excel workbook.", metavar="NAME", rich_help_panel=DATA)]

LabelMap = Annotated[
    str | None,
    Option(help="Which class each of the file's labels is.", metavar="LABEL=CLASS,...", rich_help_panel=DATA),
]
IgnoreLabel = Annotated[
    list[str] | None,
    Option(help="Set aside the rows with this label. It can be repeated.", metavar="LABEL", rich_help_panel=DATA),
]
Shift = Annotated[
    Path | None,
    Option(help="Also measure on this labelled file of shifted texts.", metavar="FILE", rich_help_panel=DATA),
]

Revision = Annotated[str | None, Option(help="A branch, tag or commit on the hub.", rich_help_panel=MODEL)]
Tokenizer = Annotated[
    str | None, Option(help="A name or a folder, for a model that has none.", metavar="NAME", rich_help_panel=MODEL)
]
MovedModel = Annotated[
    str | None, Option(help="Where the run's model is, if it has moved.", metavar="DIR", rich_help_panel=MODEL)
]
TrustRemoteCode = Annotated[
    bool, Option("--trust-remote-code", help="Run the Python code that comes with the model.", rich_help_panel=MODEL)
]
MaxLength = Annotated[
    int | None, Option(help="The most tokens read at once. Default: the model's limit.", rich_help_panel=MODEL)
]
Long = Annotated[
    str | None,
    Option(
        help="What to read of a longer text. Default: as the model was trained, or start.",
        metavar="start|ends|windows",
        rich_help_panel=MODEL,
    ),
]
MaxWindows = Annotated[int | None, Option(help="The most windows of a text. Default: 16.", rich_help_panel=MODEL)]
Target = Annotated[
    str | None, Option(help="The one output of a multi-label head to analyse.", metavar="LABEL", rich_help_panel=MODEL)
]
Softmax = Annotated[
    bool, Option("--softmax", help="The head picks one label, though it looks multi-label.", rich_help_panel=MODEL)
]
Positive = Annotated[
    str | None, Option(help="The class that --decision-threshold flags.", metavar="CLASS", rich_help_panel=MODEL)
]
DecisionThreshold = Annotated[
    float | None,
    Option(help="Predict --positive from this probability up, as in production.", metavar="P", rich_help_panel=MODEL),
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.", rich_help_panel=MODEL)]
Precision = Annotated[
    str,
    Option(
        help="auto takes bf16 where the hardware is fast at it.",
        metavar="auto|bf16|fp32",
        rich_help_panel=MODEL,
    ),
]
Ray = Annotated[
    str | None,
    Option(help="Run the model on a Ray cluster: local, auto or HOST:PORT.", metavar="ADDRESS", rich_help_panel=MODEL),
]
RayWorkers = Annotated[
    int | None, Option(help="Default: one for each GPU, or for up to four cores.", metavar="N", rich_help_panel=MODEL)
]
McPasses = Annotated[int, Option(help="Passes of MC dropout; 0 skips it.", metavar="T", rich_help_panel=ESTIMATORS)]
SueAtoms = Annotated[int, Option(help="SUE's most atoms.", metavar="K", rich_help_panel=ESTIMATORS)]
SuePenalty = Annotated[
    float | None, Option(help="SUE's lambda. Default: 1.2 / sqrt(width).", rich_help_panel=ESTIMATORS)
]
SueShare = Annotated[
    float, Option(help="The share of calibration that SUE's dictionary learns from.", rich_help_panel=ESTIMATORS)
]
SueNorm = Annotated[str, Option(help="How SUE scales rows.", metavar="l2|l1", rich_help_panel=ESTIMATORS)]

Host = Annotated[str, Option(help="The address to listen on.", rich_help_panel=DASHBOARD)]
Port = Annotated[int | None, Option(help="Default: the first free one from 8501.", rich_help_panel=DASHBOARD)]
Browser = Annotated[bool, Option(help="Open a browser, if there is a display.", rich_help_panel=DASHBOARD)]


def passed_on(parsed: dict[str, Any], *, without: str = "") -> dict[str, Any]:
    """Of a command's `locals()`, those that its Python function takes."""
    return {name: value for name, value in parsed.items() if name not in ("as_json", without)}
