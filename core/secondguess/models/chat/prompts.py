"""What a chat model is asked."""

import os
import re
from pathlib import Path

from secondguess.errors import OptionError
from secondguess.models.batch import Texts

USUAL = "Classify this text.\n\n{text}\n\nAnswer with exactly one of these, and nothing else: {classes}"
USUAL_FOR_PAIRS = USUAL.replace("this text.\n\n{text}", "this pair of texts.\n\nFirst: {text}\nSecond: {pair}")
PLACE = re.compile(r"\{(text|pair|classes)\}")
MOST_CHARACTERS = 100_000


def prompt_text(given: str | Path | None) -> str | None:
    """That of a file, if one is named."""
    if given is None:
        return None
    path = os.path.expanduser(given)  # noqa: PTH111 - a prompt may start with a tilde
    if os.path.isfile(path):  # noqa: PTH113 - or be too long for a path
        if Path(path).stat().st_size > MOST_CHARACTERS:
            raise OptionError("prompt", f"names a file of over {MOST_CHARACTERS:,} bytes, which is the limit.")
        try:
            return Path(path).read_text("utf-8-sig").strip()
        except UnicodeDecodeError:
            raise OptionError("prompt", f"names {given}, which is not in UTF-8. Save it so.") from None
    if isinstance(given, Path) or re.fullmatch(r"\S+\.(txt|md|prompt)", given):
        raise OptionError("prompt", f"names the file {given}, which is not there.")
    return given


def message_for(prompt: str | None, texts: Texts, classes: list[str]) -> str:
    """A prompt is sent as it was written. Only what it would otherwise lack is added at its end."""
    prompt = prompt or (USUAL_FOR_PAIRS if len(texts) > 1 else USUAL)
    if "{classes}" not in prompt and not all(name.casefold() in prompt.casefold() for name in classes):
        prompt += "\n\nAnswer with exactly one of these: {classes}"
    for place in ("{text}", "{pair}")[: len(texts)]:
        prompt += "" if place in prompt else f"\n\n{place}"
    values = {"text": texts[0], "pair": "".join(texts[1:]), "classes": ", ".join(classes)}
    return PLACE.sub(lambda found: values[found[1]], prompt)  # In one pass, so that braces in a text stay text.
