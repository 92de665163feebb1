"""An analysis as the user asked for it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from secondguess.data.labels import LabelMap, format_label_map, parse_label_map
from secondguess.data.sources import Source, address_of
from secondguess.declaring import flags_of
from secondguess.options import ReadOptions, Settings


@dataclass(frozen=True)
class Request:
    model: Any
    """None if its outputs were imported."""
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
    ray: str | None = None
    encoder: str | None = None
    softmax: bool = False
    """The user's word that a head which does not say so picks one label."""
    feature_options: dict[str, Any] = field(default_factory=dict)
    """Options of `analyze` that a feature's `Extension` acts on, by name."""
    feature_files: dict[str, Source] = field(default_factory=dict)
    """Labelled files that are read as the data is, for an `Extension`, by the name of their option."""
    data_name: str | None = None
    made_by: list[str] | None = None
    """The words of another command, if that is what repeats the analysis."""

    @property
    def other_files(self) -> dict[str, Source]:
        """All but the data, by the name of their option."""
        own = {"calibration": self.calibration, "dev": self.dev, "reference": self.reference}
        return {name: file for name, file in own.items() if file is not None} | self.feature_files

    def command(self, *, model_name: str, run_name: str) -> list[str] | None:
        """The words that repeat the analysis from any folder, or None where it was given objects in memory."""
        if self.made_by:
            return self.made_by
        given = (self.model, self.tokenizer, self.data, *self.other_files.values())
        if not all(isinstance(value, str | Path | None) for value in given):
            return None
        options = {
            **{name: address_of(file) for name, file in self.other_files.items()},
            **self.settings.changed(),
            **self.reading.changed(),
            "label_map": format_label_map(parse_label_map(self.label_map)) or None,
            "revision": self.revision,
            **self.feature_options,
            "encoder": self.encoder,
            "ray": self.ray,
            "softmax": self.softmax or None,
            "tokenizer": self.tokenizer and _place(self.tokenizer),
            "name": run_name,
        }
        start = ["import"] if self.model is None else ["analyze", model_name]
        return ["secondguess", *start, address_of(self.data), *flags_of(options)]


def _place(tokenizer: str | Path) -> str:
    return address_of(tokenizer) if Path(tokenizer).expanduser().is_dir() else str(tokenizer)
