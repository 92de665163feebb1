"""The errors that secondguess raises on purpose."""


class UserError(ValueError):
    """A mistake that the user can put right. The message gives the cause and the fix."""


class NotEnoughDataError(UserError):
    """There are too few rows, or too few errors, to fit an estimator."""
