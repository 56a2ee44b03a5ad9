"""Failures of the bus, as our own types."""

from gatewright.model.errors import GatewrightError

NO_SUCH_STREAM = 10059  # a code of `Refused`


class BusError(GatewrightError):
    """NATS is away, or did not take a message."""


class NoResponder(BusError):
    """Nobody listens on that subject."""


class NoAnswer(BusError):
    """The time ran out, or the servers are electing a leader."""


class Outrun(BusError):
    """A compare-and-set lost."""


class Refused(BusError):
    """JetStream answered with an error."""

    def __init__(self, code: int, cause: str) -> None:
        super().__init__(f"NATS refused: {cause}")
        self.code = code


class TooLarge(BusError):
    pass


class Garbage(GatewrightError):
    """A message that cannot be read."""


class LeaseLost(GatewrightError):
    """This process may no longer write for the cluster."""
