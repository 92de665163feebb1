"""The earlier formats of a run's manifest and stages. They are brought up to date as they are read."""

import re
from collections.abc import Iterator
from typing import Any

from secondguess.files.checksums import SEAL
from secondguess.files.records import MESSAGES
from secondguess.messages import FLATTERING, Message

FIRST_WITH_CHECKSUMS = 5
ADDITIONS = ("texts.", "shift.", "search.", "contradictions", "saliency", "sweep")
"""Before format 6, only the start of its name told an addition."""
MESSAGE_KEYS = ("warnings", "left_out", "skipped")
REWORDED = {"with --mc-passes 0": "without MC dropout", "by --ignore-label": "as asked"}
CODES = {
    "every figure": FLATTERING,
    "so there is no model to sample": "no_model",
    "no labels to learn from": "no_labels",
    "--mc-passes 0": "skipped_on_request",
}
SENTENCE = re.compile(r"(?=\S)(?:(?<!\w)'[^']*'(?!\w)|.)+?(?:(?<=\.)(?= )|$)", re.DOTALL)
"""A full stop in quotes is the user's, and ends none."""
FLAG = re.compile(r"(?<![\w'“-])--([a-z]+(?:-[a-z]+)*)")


def upgrade_manifest(stored: dict[str, Any]) -> dict[str, Any]:
    """From any of the formats 1 to 5. Each added to the one before, so what is missing gets its earlier meaning."""
    stages = {name: _upgrade_stage(name, record) for name, record in stored["stages"].items()}
    manifest: dict[str, Any] = {"command": None, "classes": stages["outputs"]["info"]["classes"], "lacks": []} | stored
    manifest |= {
        "model": {"kind": "imported" if "model" in manifest["lacks"] else "huggingface"} | stored["model"],
        "data": {"splits": "kept", "reading": {}, "other_sources": []} | stored["data"],
        "stages": stages,
    }
    return _with_messages(manifest)


def upgrade_stage_file(name: str, stored: dict[str, Any]) -> dict[str, Any]:
    """A stage that is still valid is never written again, so a new run can hold old stages."""
    return stored if "is_addition" in stored else _with_messages(_upgrade_stage(name, stored))


def _upgrade_stage(name: str, stored: dict[str, Any]) -> dict[str, Any]:
    info, settings = stored["info"], {}
    if name in ("outputs", "reference"):
        no_attention = "an earlier release made it. Repeat the analysis to add them"
        defaults = {"rule": [None, 0.5], "long": "start", "max_windows": 16, "safe_margin": None}
        info = defaults | {"why_no_attention": no_attention} | info
    if name == "sweep":
        settings = dict(zip(("sue_norm", "mc_dropout", "seed"), info["fixed"], strict=True))
    added = {"crc32": None, "is_addition": name.startswith(ADDITIONS), "settings": settings}
    return added | {key: value for key, value in stored.items() if key != SEAL} | {"info": info}


def _with_messages(record: dict[str, Any]) -> dict[str, Any]:
    """Before format 6 a message was only a string, worded for the command line."""
    return record | {MESSAGES: {text: vars(message_from_prose(text)) for text in _messages_in(record)}}


def _messages_in(value: Any, *, wanted: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _messages_in(item, wanted=wanted or key in MESSAGE_KEYS)
    elif isinstance(value, list):
        for item in value:
            yield from _messages_in(item, wanted=wanted)
    elif wanted and isinstance(value, str):
        yield value


def message_from_prose(prose: str) -> Message:
    """The advice starts at the first sentence that names a flag, unless that sentence opens the message."""
    code = next((code for words, code in CODES.items() if words in prose), "")
    for phrase, plain in REWORDED.items():
        prose = prose.replace(phrase, plain)
    subject = FLAG.match(prose)
    first, *rest = SENTENCE.findall(prose[subject.end() + 1 :] if subject else prose) or [""]
    start = next((number for number, sentence in enumerate(rest) if FLAG.search(sentence)), len(rest))
    advice = " ".join(rest[start:]).replace("{", "{{").replace("}", "}}")
    advice = FLAG.sub(lambda found: f"{{{found[1].replace('-', '_')}}}", advice)
    return Message(
        " ".join([first, *rest[:start]]), advice, code=code, subject=subject[1].replace("-", "_") if subject else None
    )
