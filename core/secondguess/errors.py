"""The errors that secondguess raises on purpose."""

import errno


class UserError(ValueError):
    """A mistake that the user can put right. The message gives the cause and the fix."""


class NotEnoughDataError(UserError):
    """There are too few rows, or too few errors, to fit an estimator."""


def explanation(error: UserError | OSError) -> str:
    """With the fix."""
    if isinstance(error, UserError):
        return str(error)
    place = f" ({error.filename})" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"The disk is full{place}. Nothing that was stored is harmed: free some space, and repeat the command."
    if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        return f"{error.strerror}{place}. Check the permissions, or copy the workspace to where you may write."
    return f"{error}. Check the free disk space and the permissions."
