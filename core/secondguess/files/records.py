"""Typed records that are stored as JSON, each with a version, a checksum and one `upgrade()`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from secondguess.errors import UserError
from secondguess.files.checksums import SEAL, sealed, unsealed
from secondguess.messages import Message

MESSAGES = "messages"
"""The key of a table that has the parts of each message in a record. Elsewhere a message is a plain string."""
UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError)
"""What reading a damaged record can raise."""

StoredMessage = Annotated[Message, PlainValidator(Message.of), PlainSerializer(lambda message: message)]


class NewerFormatError(UserError):
    """A later release wrote this, so the present one must neither read nor overwrite it."""


class Record(BaseModel):
    """Keys that it does not know are kept. A feature may store its own there."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    def to_json(self) -> dict[str, Any]:
        """The form in which it is stored."""
        content, table = self.model_dump(), dict[str, Any]()

        def note(text: str) -> str:
            if isinstance(text, Message) and (text.code or text.advice or text.subject):
                table[text] = vars(text)
            return text

        _map_strings(content, note)
        return sealed(content | {MESSAGES: table} if table else content)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """From the stored form of the present format, without its checksum."""
        content = dict(stored)
        if table := content.pop(MESSAGES, None):
            content = _map_strings(content, lambda text: Message.restore(text, table[text]) if text in table else text)
        return cls.model_validate(content)


class VersionedRecord(Record):
    FORMAT: ClassVar[int]
    """The format that this release writes."""

    format_version: int

    @classmethod
    def read(cls, path: Path, title: str) -> Self:
        """Raises one of the `UNREADABLE` errors if it is damaged. `title` names it if its format is newer."""
        stored = json.loads(path.read_bytes())
        if (found := stored["format_version"]) > cls.FORMAT:
            raise NewerFormatError(
                f"{title} has format {found}, and this secondguess reads formats up to {cls.FORMAT}. "
                "Upgrade secondguess."
            )
        if SEAL in stored or cls.needs_checksum(stored):
            stored = unsealed(stored)
        return cls.from_json(cls.upgrade(stored))

    @classmethod
    def needs_checksum(cls, stored: dict[str, Any]) -> bool:
        """Whether it comes from a release that wrote one."""
        raise NotImplementedError

    @classmethod
    def upgrade(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """The content of any earlier format, as the present one would hold it."""
        raise NotImplementedError


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
