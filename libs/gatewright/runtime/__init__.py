"""What every service has in common: settings, logs, telemetry, the fleet, leases and HTTP."""

from importlib.metadata import version

VERSION = version("gatewright")
