"""The commands, as Python functions. A mistake of the caller's raises `UserError`."""
