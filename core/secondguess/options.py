"""The options that several commands share. A feature declares its own in its package's `options.py`."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from secondguess import limits
from secondguess.addresses import LOOPBACK
from secondguess.declaring import (
    FRACTION,
    Check,
    Effect,
    Option,
    Options,
    as_list,
    as_string,
    at_least,
    option,
    whole_number,
)
from secondguess.errors import OptionError, UserError

Column: TypeAlias = str | int
Labels: TypeAlias = str | int | Iterable[str | int]
Quoting = Literal["csv", "single", "none"]
Long = Literal["start", "ends", "windows"]
Norm = Literal["l2", "l1"]

DATA, MODEL, ESTIMATORS, DASHBOARD = "Reading the data", "Running the model", "Estimators", "Dashboard"
KINDS, CHAT = "Other kinds of model", "Chat models"
MAX_PASSES = 1000
TUNE, USUAL_SAMPLES = "tune", 10
DEFAULT_ENCODER, NO_ENCODER = "sentence-transformers/all-MiniLM-L6-v2", "none"


EXPLAINED_ROWS = whole_number(0, 10_000)
SEED = whole_number(0, limits.LARGEST_SEED)


@dataclass(frozen=True)
class ReadOptions(Options):
    """How a file is to be read. What is None is worked out from the file."""

    text: Column | None = option(None, "The text's column, by name or by position from 0.", group=DATA, label="Text")
    pair: Column | None = option(None, "The second text's column, or none.", group=DATA, label="Second text")
    label: Column | None = option(
        None, "The label's column, one-hot columns as a,b,c, or none.", group=DATA, label="Label"
    )
    group: Column | None = option(
        None, "Rows with the same value in this column stay in one split.", group=DATA, label="Keep together by"
    )
    encoding: str | None = option(
        None, "The file's encoding, if it is not detected rightly.", group=DATA, label="Encoding"
    )
    quoting: Quoting | None = option(
        None, "Whether double quotes enclose cells, single ones do, or none do.", group=DATA, label="Quotes"
    )
    header: bool | None = option(None, "Whether the first row names the columns.", group=DATA, label="The first row")
    separator: str | None = option(None, "',', ';', '|', tab, or none for one column.", group=DATA, label="Separator")
    sheet: str | None = option(None, "Which sheet of an Excel workbook.", group=DATA, label="Excel sheet")
    ignore_label: tuple[str, ...] = option((), "Set aside the rows with this label.", kind="list of str", group=DATA)
    out_of_scope: tuple[str, ...] = option(
        (),
        "No class fits the rows with this label, so they are errors when accepted.",
        kind="list of str",
        group=DATA,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("ignore_label", "out_of_scope"):
            given: Any = () if getattr(self, name) is None else getattr(self, name)
            labels = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
            object.__setattr__(self, name, tuple(map(str, labels)))


@dataclass(frozen=True)
class Truncation(Options):
    """How long texts are cut. What is None is settled by the model: by its training, or else by its limit."""

    max_length: int | None = option(
        None, "The most tokens read at once. Default: the model's limit.", group=MODEL, effect=Effect.READING
    )
    long: Long | None = option(
        None,
        "What to read of a longer text. Default: as in training, or else start.",
        group=MODEL,
        effect=Effect.READING,
    )
    max_windows: int | None = option(
        None, "The most windows of a text. Default: 16.", group=MODEL, check=at_least(1), effect=Effect.READING
    )


@dataclass(frozen=True, kw_only=True)
class Settings(Truncation):
    """The choices that shape an analysis. A run stores them."""

    device: str = option("auto", "auto, cpu, cuda, cuda:N or mps.", group=MODEL)
    precision: Literal["auto", "bf16", "fp32"] = option(
        "auto",
        "auto takes bf16 where the hardware is fast at it, and int8 for a CPU's MC dropout and SHAP if a trial allows.",
        group=MODEL,
        effect=Effect.ARITHMETIC,
    )
    trust_remote_code: bool = option(
        False,
        "Run the Python code or load the pickle that comes with the model.",
        group=MODEL,
        effect=Effect.ARITHMETIC,
    )
    target: str | None = option(
        None,
        "The one output of a multi-label head to analyse.",
        group=MODEL,
        label="Output to analyse",
        effect=Effect.TASK,
    )
    classes: Any = option(
        None,
        "The classes, with commas between them, for a model that does not name them. Of a multi-label head, those to "
        "analyse.",
        kind="str or list",
        group=KINDS,
        label="Classes",
        effect=Effect.TASK,
    )
    multi_label: bool = option(
        False,
        "A text may have any number of labels. A head that says so needs no telling.",
        group=KINDS,
        effect=Effect.TASK,
    )
    thresholds: Any = option(
        None,
        "From which probability a multi-label model gives a label: one number, LABEL=0.3,LABEL=0.6, or tune for each "
        "label's best F1 on the calibration rows. Default: 0.5.",
        kind="str or number or dict",
        group=KINDS,
        effect=Effect.TASK,
    )
    base: str | None = option(
        None,
        "The model that an adapter was trained on, if it is not where the adapter says.",
        group=KINDS,
        effect=Effect.MODEL,
    )
    zero_shot: bool = option(
        False, "Ask an NLI model which of the `classes` a text entails.", group=KINDS, effect=Effect.MODEL
    )
    template: str = option(
        "This example is {}.",
        "The hypothesis for `zero_shot`.",
        group=KINDS,
        label="Hypothesis",
        check=Check(lambda text: "{}" in text, "a sentence with {} in the place of the class"),
        effect=Effect.MODEL,
    )
    endpoint: str | None = option(
        None, "An OpenAI-compatible server, such as http://localhost:8080/v1.", group=CHAT, effect=Effect.MODEL
    )
    prompt: str | None = option(
        None,
        "A text or a file, in which {text}, {pair} and {classes} are filled in.",
        group=CHAT,
        label="Prompt",
        effect=Effect.MODEL,
    )
    samples: int | None = option(
        None,
        f"Take probabilities from so many sampled answers. Default: from logprobs, or else {USUAL_SAMPLES}.",
        group=CHAT,
        check=whole_number(1, 100),
        effect=Effect.MODEL,
    )
    answer_tokens: int = option(
        24, "The most tokens of an answer, with any reasoning.", group=CHAT, check=at_least(1), effect=Effect.MODEL
    )
    key_variable: str = option(
        "OPENAI_API_KEY",
        "The environment variable that holds the server's key.",
        group=CHAT,
        check=Check(lambda name: name.isidentifier() and name.isupper(), "the name of a variable, in capitals"),
        effect=Effect.MODEL,
        tuning=True,
    )
    concurrency: int = option(
        4, "The most requests at once.", group=CHAT, check=whole_number(1, 64), effect=Effect.MODEL, tuning=True
    )
    positive: str | int | bool | None = option(
        None, "The class that `decision_threshold` flags.", group=MODEL, effect=Effect.TASK
    )
    decision_threshold: float | None = option(
        None, "Predict the `positive` class from this probability up.", group=MODEL, check=FRACTION, effect=Effect.TASK
    )
    mc_passes: int = option(
        10,
        "Passes of MC dropout; 0 skips it.",
        group=ESTIMATORS,
        check=Check(
            lambda passes: passes == 0 or 2 <= passes <= MAX_PASSES,
            f"from 2 to {MAX_PASSES:,}, or 0 to skip MC dropout",
        ),
        effect=Effect.SAMPLING,
        tuning=True,
    )
    head_passes: int = option(
        50,
        "Samples of dropout in the head alone.",
        group=ESTIMATORS,
        check=whole_number(1, MAX_PASSES),
        effect=Effect.SAMPLING,
        tuning=True,
    )
    mc_dropout: float | None = option(
        None,
        "Sample at this dropout rate instead of the model's own.",
        group=ESTIMATORS,
        check=FRACTION,
        effect=Effect.SAMPLING,
    )
    sue_atoms: int = option(
        256, "The most atoms in SUE's dictionary.", group=ESTIMATORS, check=at_least(1), effect=Effect.SUE, tuning=True
    )
    sue_penalty: float | None = option(
        None,
        "SUE's lambda. Default: 1.2 / sqrt(width).",
        group=ESTIMATORS,
        check=FRACTION,
        effect=Effect.SUE,
        tuning=True,
    )
    sue_norm: Norm = option("l2", "How SUE scales embeddings.", group=ESTIMATORS, effect=Effect.SUE)
    sue_share: float = option(
        0.2,
        "The share of the calibration rows that SUE's dictionary learns from.",
        group=ESTIMATORS,
        check=FRACTION,
        effect=Effect.SUE,
        tuning=True,
    )
    seed: int = option(0, "Seeds the splits, the dropout and the bootstrap.", check=SEED, effect=Effect.SAMPLING)

    def __post_init__(self) -> None:
        if not self.key_variable.isidentifier():  # It may be the key itself, which no message must repeat.
            raise OptionError("key_variable", "takes the name of an environment variable, and never the key itself.")
        super().__post_init__()
        # Both are kept as they would be typed, which is how a run stores and repeats them.
        if self.classes is not None:
            names = as_list(self.classes if isinstance(self.classes, str) else map(str, self.classes))
            if "" in names or len(set(names)) < len(names) or not 0 < len(names) <= limits.MAX_CLASSES:
                raise OptionError("classes", f"must be up to {limits.MAX_CLASSES:,} different names, such as ham,spam.")
            object.__setattr__(self, "classes", as_string(names))
        if isinstance(self.thresholds, Mapping):
            object.__setattr__(self, "thresholds", json.dumps(dict(self.thresholds), ensure_ascii=False, default=str))
        elif self.thresholds is not None:
            object.__setattr__(self, "thresholds", str(self.thresholds).strip())
        has_threshold, has_class = self.decision_threshold is not None, self.positive is not None
        if has_threshold != has_class and not (has_threshold and self.target is not None):
            raise UserError(
                "A class and the probability that flags it go together.",
                "Pass both {positive} and {decision_threshold}.",
            )

    def task_options(self) -> dict[str, Any]:
        """Those that are set, of the options that change what the model is asked and what counts as a prediction."""
        options = self.affecting(Effect.TASK, Effect.MODEL, tuning=False)
        return {name: value for name, value in options.items() if name in self.changed()}

    def reading(self) -> Truncation:
        return Truncation.of(vars(self))


@dataclass(frozen=True)
class Loading(Options):
    """How to load the model of a stored run or gate. These are the present user's choices, and never its maker's."""

    model: Any = option(
        None,
        "Where the model is, if it has moved. In Python, also one that was given in memory.",
        kind="folder",
        group=MODEL,
    )
    tokenizer: Any = None
    device: str = Settings.device
    trust_remote_code: bool = Settings.trust_remote_code


@dataclass(frozen=True)
class ServeOptions(Options):
    host: str = option(LOOPBACK, "The address to listen on.", group=DASHBOARD)
    port: int | None = option(None, "The port to listen on. Default: the first free one from 8501.", group=DASHBOARD)
    browser: bool = option(True, "Open a browser, if there is a display.", group=DASHBOARD)


@dataclass(frozen=True)
class DemoOptions(Options):
    train: bool = option(True, "Go on to train a small TATU and a small plain model.")
    explain: int = option(12, "Test rows of each run to explain; 0 skips it.", check=EXPLAINED_ROWS)
    attack_rows: int = option(40, "Test rows to attack at the end; 0 skips it.", check=at_least(0))


ARGUMENTS = {
    "run": Option("A run's name, as `list` shows it. In Python, also a Run.", "str or Run"),
    "runs": Option("The names of runs. In Python, also Run objects.", "list of str or Run"),
    "study": Option("A study's name. In Python, also a Study.", "str or Study"),
    "data": Option(
        "A CSV, TSV, JSON, Parquet or Excel file, a saved data set, or hf:OWNER/NAME#SPLIT. In Python, also a "
        "DataFrame or a datasets.Dataset.",
        "file or DataFrame",
    ),
    "label_map": Option("Which class each of the file's labels is, as LABEL=CLASS,LABEL=CLASS.", "str or dict", DATA),
    "tokenizer": Option("A name or a folder, for a model that has none. In Python, also a loaded one.", "str", MODEL),
    "revision": Option("A branch, tag or commit on the hub.", "str", MODEL),
    "ray": Option("Run the model on a Ray cluster: local, auto or HOST:PORT.", "str", MODEL),
    "ray_workers": Option("How many workers. Default: one for each GPU, or for up to four cores.", "int", MODEL),
    "force": Option("Replace what is at `out`, even if this command did not write it.", "bool"),
    "workspace": Option(
        "The folder that holds cached_runs. Default: $SECONDGUESS_WORKSPACE, or this folder.", "folder"
    ),
    "progress": Option("Whether to show progress on stderr.", "bool"),
    "wait": Option("Whether to serve until Ctrl-C. If not, the call returns at once.", "bool"),
    "on_done": Option("It is given the finished run, before any wait for Ctrl-C.", "callable"),
}
"""What several commands take and pass on unchanged."""
