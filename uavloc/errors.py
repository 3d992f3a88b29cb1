"""Errors for input that cannot be used. A frame that cannot be placed is a result, not an error."""


class InputError(ValueError):
    """Bad input or usage. The message is one line: the file, the cause and the remedy."""


class LimitError(InputError):
    """Input past one of the stated limits."""


class MissingExtraError(InputError):
    """The job needs an optional dependency that is not installed."""

    def __init__(self, need: str, extra: str = "") -> None:
        remedy = f": install uavloc with its `{extra}` extra" if extra else ""
        super().__init__(need + remedy)
