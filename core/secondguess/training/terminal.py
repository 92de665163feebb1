"""A finished training in the terminal."""

import shlex
from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from secondguess.phrasing import count, percent
from secondguess.reporting.terminal import heading, warning_lines


def trained(result: dict[str, Any]) -> Iterator[RenderableType]:
    rows, found, is_tatu = result["rows"], result["held_out"], result["method"] == "tatu"
    yield heading(f"{'TATU' if is_tatu else 'Plain'} model in {result['out']}")
    yield (
        f"Trained {result['base']['name']} on {count(rows['training'] + rows['calibration'], 'row')} of "
        f"{result['data']['name']}, and kept epoch {result['best_epoch']} of {result['epochs_run']}."
    )
    yield (
        f"On the {count(rows['held_out'], 'held-out row')} that chose it: accuracy {percent(found['accuracy'])} "
        f"(majority baseline {percent(found['majority_accuracy'])}), macro-F1 {found['macro_f1']:.3f}, "
        f"NLL {found['nll']:.3f} at a temperature of {result['temperature']:.2f}"
        + (f", map entropy {found['map_entropy']:.2f}." if is_tatu else ".")
    )
    yield from warning_lines(result["warnings"])
    yield f"\nAnalyse it on rows that it has not seen:\n  secondguess analyze {shlex.quote(result['out'])} DATA --serve"
