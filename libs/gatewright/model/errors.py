"""The base of every error that is meant for a person."""


class GatewrightError(Exception):
    """A cause, and what to do about it. Shown as one line, never as a traceback."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause.rstrip('. ')}. {remedy}" if remedy else cause)
        self.cause = cause
        self.remedy = remedy
