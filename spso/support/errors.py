"""The errors that users see."""


class Error(Exception):
    """A mistake of the user's. The message names the cause and what to change."""


class CheckError(Error):
    """A check failed: a mismatch, missed timing, or a design that does not fit."""
