"""The library's messages as a page says them: with its boxes, and without the command line's options."""

import re
from itertools import pairwise

BOXES = {
    "text": "Text",
    "pair": "Second text",
    "label": "Label",
    "group": "Keep together by",
    "separator": "Separator",
    "header": "The first row",
    "quoting": "Quotes",
    "encoding": "Encoding",
    "sheet": "Excel sheet",
    "target": "Output to analyse",
}
"""Of New analysis."""
VERBS = {"pass": "set", "Pass": "Set"}
PHRASES = {"with --mc-passes 0": "without MC dropout", "by --ignore-label": "as asked"}

QUOTED = r"(?<![\w=])'.*?'(?!\w)|“.*?”"
OPTION = r"(?<![\w-])--(?:no-)?(?P<name>[a-z]+(?:-[a-z]+)*)(?:=(?P<value>'.*?'|\S*[^\s.,]))?"
PART = re.compile(rf"{QUOTED}|{OPTION}|(?P<end>(?<=[.?]) +)")
BOXED = re.compile(rf"{QUOTED}|(\w+) --(?:no-)?({'|'.join(BOXES)})(?![\w-])( none| csv| single)?")


def without_options(message: str, *, with_boxes: bool) -> str:
    """Advice that needs the command line is left out. The first sentence gives the cause, so it is reworded."""
    if "--" not in message:
        return message
    for phrase, plain in PHRASES.items():
        message = message.replace(phrase, plain)
    message = BOXED.sub(_box, message) if with_boxes else message
    cuts = [0, *(found.end() for found in PART.finditer(message) if found["end"]), len(message)]
    first, *rest = (message[start:end] for start, end in pairwise(cuts))
    kept = [sentence for sentence in rest if not any(found["name"] for found in PART.finditer(sentence))]
    first = PART.sub(_in_words, first)
    return "".join(["The" + first[3:] if message.startswith("--") else first, *kept]).strip()


def _box(found: re.Match[str]) -> str:
    verb, option, value = found.groups()
    return found[0] if option is None else f"{VERBS.get(verb, verb)} “{BOXES[option]}”" + f" to{value}" * bool(value)


def _in_words(found: re.Match[str]) -> str:
    return (
        " ".join(filter(None, ["the", found["name"].replace("-", " "), found["value"]])) if found["name"] else found[0]
    )
