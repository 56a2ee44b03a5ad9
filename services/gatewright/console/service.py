"""The console service."""

from gatewright.runtime.service import Service


class Console(Service):
    name = "console"
    leads = False
