"""The command that trains a model."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import secondguess
from secondguess.cli import options as o
from secondguess.cli import printing

SCHEDULE, LOSS = "The schedule", "TATU's loss: task + beta (lambda1 sparsity + lambda2 contrast) + gamma calibration"


def _option(help: str, panel: str) -> object:
    return Option(help=help, rich_help_panel=panel)


def train(
    base: Annotated[
        str, Argument(help="A Hugging Face name or a folder: a base model, or a classifier.", metavar="BASE")
    ],
    data: o.Data,
    out: Annotated[Path, Option(help="A new or empty folder, or that of a stopped training.", metavar="DIR")],
    method: Annotated[str, Option(help="How to train.", metavar="plain|tatu")] = "tatu",
    text: o.Text = None,
    pair: o.Pair = None,
    label: o.Label = None,
    group: o.Group = None,
    label_map: o.LabelMap = None,
    ignore_label: o.IgnoreLabel = None,
    encoding: o.Encoding = None,
    quoting: o.Quoting = None,
    header: o.Header = None,
    separator: o.Separator = None,
    sheet: o.Sheet = None,
    dev: Annotated[
        Path | None, Option(help="The held-out rows. Default: 15% of DATA.", metavar="FILE", rich_help_panel=o.DATA)
    ] = None,
    tokenizer: o.Tokenizer = None,
    revision: o.Revision = None,
    trust_remote_code: o.TrustRemoteCode = False,
    new_head: Annotated[
        bool,
        Option("--new-head", help="Drop a classifier's head, and learn the file's classes.", rich_help_panel=o.MODEL),
    ] = False,
    device: o.Device = "auto",
    precision: Annotated[
        str,
        Option(
            help="auto takes mixed precision where it is fast.", metavar="auto|bf16|fp16|fp32", rich_help_panel=o.MODEL
        ),
    ] = "auto",
    max_length: o.MaxLength = None,
    long: o.Long = None,
    max_windows: o.MaxWindows = None,
    epochs: Annotated[
        int | None, _option("The most epochs. Default: 3 to 20, by the number of rows.", SCHEDULE)
    ] = None,
    batch_size: Annotated[int | None, _option("Rows in a step. Default: 16 or 32.", SCHEDULE)] = None,
    learning_rate: Annotated[float | None, _option("Default: by the model's width.", SCHEDULE)] = None,
    patience: Annotated[int | None, _option("Stop after so many epochs with no gain.", SCHEDULE)] = None,
    beta: Annotated[float | None, _option("The attention term's weight. Default: 0.1.", LOSS)] = None,
    lambda1: Annotated[float | None, _option("Makes the map sparse. Default: 1.", LOSS)] = None,
    lambda2: Annotated[float | None, _option("Makes it faithful; 0 leaves pure sparsity. Default: 1.", LOSS)] = None,
    gamma: Annotated[float | None, _option("The calibration term's weight. Default: 0.1.", LOSS)] = None,
    as_printed: Annotated[
        bool,
        Option(
            "--as-printed",
            help="Use the paper's literal attention loss, which flattens attention.",
            rich_help_panel=LOSS,
        ),
    ] = False,
    seed: Annotated[int, Option(help="Seeds the held-out rows, the head, the batches and the dropout.")] = 0,
    workspace: Annotated[Path | None, Option(hidden=True)] = None,
    as_json: o.Json = False,
) -> None:
    """Fine-tune a plain or a TATU classifier on a labelled file."""
    arguments = o.passed_on(locals(), without="workspace")
    with printing.resumable("The checkpoint is kept"):
        training = secondguess.train(**arguments)
    if os.environ.get("RANK", "0") == "0":  # Under a launcher, one process speaks for all.
        printing.show(training.summary(), printing.training_results, as_json)
