"""The errors that secondguess raises on purpose."""

import errno
from typing import Any

from secondguess.messages import Message

OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "Invalid buffer size", "_STATUS_ALLOC_FAILED")


class UserError(ValueError):
    """A mistake that the user can put right. The message gives the cause and the fix.

    Parameters
    ----------
    text, advice, *values
        The parts of a `secondguess.messages.Message`, or a whole one. It is kept as `message`.

    Examples
    --------
    >>> error = UserError("Two columns could hold the label.", "Choose one with {label}.")
    >>> str(error), error.message.options
    ('Two columns could hold the label. Choose one with --label.', ['label'])
    """

    def __init__(self, text: str, advice: str = "", *values: object) -> None:
        self.message = Message.of(text).with_advice(advice, *values) if advice else Message.of(text)
        super().__init__(str(self.message))

    def __reduce__(self) -> tuple[Any, ...]:
        """Subclasses take other arguments than they keep, so a copy is not made through `__init__`."""
        return type(self).__new__, (type(self), *self.args), vars(self)


class OptionError(UserError):
    """An option has a value that cannot be used. The text goes on from the option's name."""

    def __init__(self, option: str, text: str, advice: str = "", *values: object) -> None:
        super().__init__(Message(text, advice, *values, subject=option))


class NotEnoughDataError(UserError):
    """There are too few rows, or too few errors, to fit an estimator.

    Examples
    --------
    >>> raise NotEnoughDataError("it needs 20 rows to fit on")
    Traceback (most recent call last):
    secondguess.errors.NotEnoughDataError: it needs 20 rows to fit on
    """


class NotFittedError(UserError):
    """An estimator was asked for scores before it had learned anything.

    Examples
    --------
    >>> from secondguess.estimators import ClassRate, Outputs
    >>> ClassRate().score(Outputs([[1.0, 0.0]]))
    Traceback (most recent call last):
    secondguess.errors.NotFittedError: This ClassRate is not fitted yet. Call fit(outputs, labels) first.
    """


def is_out_of_memory(error: BaseException) -> bool:
    """On any device. But for CUDA's own allocator, torch raises plain RuntimeErrors."""
    is_named = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    return is_named or (isinstance(error, RuntimeError) and any(sign in str(error) for sign in OUT_OF_MEMORY))


def explanation(error: Exception) -> Message:
    """What to tell the user about a mistake, a failing disk or a lack of memory, and how to put it right."""
    if isinstance(error, UserError):
        return error.message
    if not isinstance(error, OSError):
        return Message(
            "The memory ran out. What was finished is kept, so free some and repeat the command, or take fewer rows.",
            "If it was a GPU's, {device:cpu} avoids it.",
        )
    place = f" ({error.filename})" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return Message(
            f"The disk is full{place}. Nothing that was stored is harmed: free some space, and repeat the command."
        )
    if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        return Message(f"{error.strerror}{place}. Check the permissions, or copy the workspace to where you may write.")
    return Message(f"{error}. Check the free disk space and the permissions.")


class MissingModelError(UserError):
    """The model of a run or a gate is not where it was, or has changed. `cause` says so without the advice."""

    ADVICE = "Give it with {model} or {tokenizer} (in Python, model= and tokenizer=), or analyse the new one."

    def __init__(self, cause: str, advice: str = ADVICE) -> None:
        super().__init__(cause, advice)
        self.cause = cause
