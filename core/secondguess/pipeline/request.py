"""An analysis as the user asked for it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from secondguess.data.labels import LabelMap, format_label_map, parse_label_map
from secondguess.data.options import ReadOptions, Source, address_of
from secondguess.pipeline.settings import Settings


@dataclass(frozen=True)
class Request:
    model: Any
    data: Source
    reading: ReadOptions
    settings: Settings
    name: str | None = None
    tokenizer: Any = None
    revision: str | None = None
    label_map: LabelMap | None = None
    calibration: Source | None = None
    dev: Source | None = None
    reference: Source | None = None
    shift: Source | None = None
    demo: dict[str, Any] | None = None
    """For a run of the demo, the demo's own options."""
    explain: int = 0
    ray: str | None = None
    softmax: bool = False
    """The user's word that a head which does not say so picks one label."""

    def command(self, *, model_name: str, run_name: str) -> list[str] | None:
        """The words that repeat the analysis from any folder, or None where it was given objects in memory."""
        defaults = asdict(Settings())
        options = {name: value for name, value in asdict(self.settings).items() if value != defaults[name]}
        if self.demo is not None:
            return ["secondguess", "demo", "--no-serve", *flags_of(options | self.demo)]
        if self.model is None:  # Its outputs were imported.
            chosen = (
                options
                | asdict(self.reading)
                | {
                    "label_map": format_label_map(parse_label_map(self.label_map)) or None,
                    "name": run_name,
                }
            )
            is_file = isinstance(self.data, str | Path)
            return ["secondguess", "import", address_of(self.data), *flags_of(chosen)] if is_file else None
        files = {
            "data": self.data,
            "calibration": self.calibration,
            "dev": self.dev,
            "reference": self.reference,
            "shift": self.shift,
        }
        if not all(isinstance(value, str | Path | None) for value in (self.model, self.tokenizer, *files.values())):
            return None
        paths = {name: address_of(file) for name, file in files.items() if file is not None}
        label_map = format_label_map(parse_label_map(self.label_map)) or None
        options |= asdict(self.reading) | {
            "label_map": label_map,
            "revision": self.revision,
            "explain": self.explain or None,
            "ray": self.ray,
            "softmax": self.softmax or None,
            "tokenizer": self.tokenizer and _place(self.tokenizer),
            "name": run_name,
        }
        return ["secondguess", "analyze", model_name, paths.pop("data"), *flags_of(paths | options)]


def flags_of(options: dict[str, Any]) -> list[str]:
    flags = [
        (name.replace("_", "-"), value)
        for name, values in options.items()
        for value in (values if isinstance(values, tuple | list) else [values])
        if value is not None
    ]
    return [
        f"--{flag}" if value is True else f"--no-{flag}" if value is False else f"--{flag}={value}"
        for flag, value in flags
    ]


def _place(tokenizer: str | Path) -> str:
    return address_of(tokenizer) if Path(tokenizer).expanduser().is_dir() else str(tokenizer)
