"""One exception class for each verdict but ok."""

from __future__ import annotations

from ._records import OperationInfo, Place


class Error(Exception):
    """The base of qref's errors. Its text is the command's message.

    Attributes:
        reason: What was found and what was wanted, without the place.
        file: The file at fault, or None.
        place: The line and column in a text model, or None.
        operation: The operation at fault, or None.
        limit: The field of Limits to raise, if the error is that one was passed, or None.
    """

    __module__ = "qref"

    def __init__(
        self,
        message: str,
        reason: str | None = None,
        file: str | None = None,
        place: Place | None = None,
        operation: OperationInfo | None = None,
        limit: str | None = None,
    ) -> None:
        super().__init__(message)
        self.reason = reason or message
        self.file = file or None
        self.place = place
        self.operation = operation
        self.limit = limit or None


class UsageError(Error, ValueError):
    """The caller's mistake, such as an input of the wrong shape, or a file that cannot be read."""

    __module__ = "qref"


class InvalidError(Error):
    """The model or its data break the format's rules."""

    __module__ = "qref"


class UnsupportedError(Error):
    """The model is legal, but not implemented or past a limit."""

    __module__ = "qref"


class UnpredictableError(Error):
    """The format leaves this result undefined."""

    __module__ = "qref"


class InternalError(Error):
    """A fault in qref itself. It says nothing about the model or a device."""

    __module__ = "qref"


BY_VERDICT = {
    "error": UsageError,
    "invalid": InvalidError,
    "unsupported": UnsupportedError,
    "unpredictable": UnpredictableError,
    "internal": InternalError,
}
