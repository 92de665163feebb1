"""Warnings and errors as data, so that the command line and the browser can each word them.

A message's `text` says what happened, and names no option. Its `advice` is a template in which `{label}` stands for an
option, `{pair:none}` for an option with a value, `{shell:{}}` for a whole command and `{}` for one of the `values`.
Users' text goes into the text or the values, and never into the template. Advice says "pass {option}", which
the browser turns into "set" and the name of its box.

>>> Message("There is no sheet 'B'.", "Give {sheet} one of {}.", "'A'", code="no_sheet")
"There is no sheet 'B'. Give --sheet one of 'A'."
"""

import re
from collections.abc import Callable
from string import Formatter
from typing import Any, Self

SHELL = "shell"
SPELLINGS = {"of_class": "class"}
"""The flags whose names Python keeps for itself."""
FLATTERING = "flattering_rows"
"""The code of a warning that a run's rows flatter its model. Such a run certifies no gate."""


def flag(option: str, value: str = "") -> str:
    """An option as the command line spells it."""
    if option == SHELL:
        return value
    option = SPELLINGS.get(option, option)
    gap = "" if value[:1] in ("", "=") else " "
    return f"--{option.replace('_', '-')}{gap}{value}"


class Message(str):
    """As a string it is worded for the command line. With a `subject`, the text goes on from that option's name."""

    text: str
    advice: str
    values: tuple[str, ...]
    code: str
    subject: str | None

    def __new__(cls, text: str, advice: str = "", *values: object, code: str = "", subject: str | None = None) -> Self:
        parts = {"text": str(text), "advice": advice, "values": tuple(map(str, values)), "code": code}
        draft = cls.restore("", parts | {"subject": subject})
        wording = " ".join(filter(None, [subject and flag(subject), draft.text, draft.worded_advice(flag)]))
        return cls.restore(wording, vars(draft))

    @classmethod
    def restore(cls, wording: str, parts: dict[str, Any]) -> Self:
        """From a message's string and its `vars`, as they are stored."""
        message = str.__new__(cls, wording)
        vars(message).update(parts, values=tuple(parts["values"]))
        return message

    @classmethod
    def of(cls, text: str) -> "Message":
        return text if isinstance(text, Message) else Message(text)

    @property
    def options(self) -> list[str]:
        """The names of the options that it mentions."""
        named = [self.subject, *(name for _, name, _, _ in Formatter().parse(self.advice))]
        return [name for name in named if name and name != SHELL]

    def worded_advice(self, word: Callable[[str, str], str | None]) -> str:
        """`word` is given each option and its value. A sentence is left out where it has no words for one."""
        values, sentences = iter(self.values), []
        for sentence in re.split(r"(?<=\.) ", self.advice):
            parts: list[str | None] = []
            for literal, name, value, _ in Formatter().parse(sentence):
                parts.append(literal)
                if name:
                    parts.append(word(name, re.sub("{}", lambda _: next(values), value or "")))
                elif name is not None:
                    parts.append(next(values))
            if None not in parts:
                sentences.append("".join(filter(None, parts)))
        return " ".join(sentences)

    def replace_parts(self, **changes: Any) -> "Message":
        parts = vars(self) | changes
        return Message(parts["text"], parts["advice"], *parts["values"], code=parts["code"], subject=parts["subject"])

    def after(self, opening: str) -> "Message":
        """The same message, with some words before it."""
        text = f"the {self.subject.replace('_', ' ')} {self.text}" if self.subject else self.text
        return Message(opening + text, self.advice, *self.values, code=self.code)

    def with_advice(self, advice: str, *values: object) -> "Message":
        """The same message, with more advice at its end."""
        more = f"{self.advice} {advice}".strip()
        return self.replace_parts(advice=more, values=(*self.values, *values))

    def followed_by(self, other: "Message") -> "Message":
        return self.with_advice(f"{{}} {other.advice}", other.after("").text, *other.values)


def clause_as_sentence(opening: str, reason: str, code: str = "") -> Message:
    """A reason is stored as a clause, with no full stop at its end."""
    whole = Message.of(reason).after(opening)
    if not whole.advice:
        return Message(f"{whole.text}.", code=code)
    return Message(whole.text, f"{whole.advice}.", *whole.values, code=code)


def plain_strings(value: Any) -> Any:
    """The same data with each message as an ordinary string, which any serialiser takes."""
    if isinstance(value, dict):
        return {key: plain_strings(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(plain_strings, value))
    return str(value) if isinstance(value, Message) else value
