"""The library's messages as a page says them: with its boxes in the place of the command line's options."""

from secondguess.messages import Message
from secondguess.options import ReadOptions, Settings

BOXES = {name: one.label for group in (ReadOptions, Settings) for name, one in group.declared().items() if one.label}
"""The boxes of New analysis, by the option that each sets."""


def for_browser(message: str, *, with_boxes: bool = False) -> str:
    """Advice about an option is left out, unless the page has a box for it."""
    if not isinstance(message, Message):
        return message

    def box(option: str, value: str) -> str | None:
        if not with_boxes or (name := BOXES.get(option.removeprefix("no_"))) is None:
            return None
        return f"“{name}” to {value}" if value else f"“{name}”"

    text = f"The {message.subject.replace('_', ' ')} {message.text}" if message.subject else message.text
    advice = message.advice.replace("pass {", "set {").replace("Pass {", "Set {")
    return f"{text} {message.replace_parts(advice=advice).worded_advice(box)}".strip()
