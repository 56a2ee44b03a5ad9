"""How the rig runs etcd, the API server and NATS: in containers where that works, else as processes."""

import functools
import importlib
import importlib.util

from gatewright.sandbox import tools


@functools.cache
def launcher():
    """A `gatewright.sandbox.processes.Launcher`."""
    if importlib.util.find_spec("tests.rig.containers"):
        containers = importlib.import_module("tests.rig.containers")
        if containers.available():
            return containers.launch
    tools.ensure()
    return tools.launch
