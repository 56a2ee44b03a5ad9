"""Failures of a Helm run, as our own types."""

from gatewright.model.errors import GatewrightError


class HelmError(GatewrightError):
    """A Helm run failed."""


class HelmMissing(HelmError):
    """There is no usable helm program."""


class HelmTimeout(HelmError):
    """A Helm run was stopped at its deadline."""


class PullError(GatewrightError):
    """A chart could not be pulled. The store is as it was."""
