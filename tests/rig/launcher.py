"""How the rig runs etcd, the API server and NATS: in containers where that works, else as processes."""

import functools

from gatewright.sandbox import tools
from tests.rig import containers


@functools.cache
def launcher():
    """A `gatewright.sandbox.processes.Launcher`."""
    if containers.available():
        return containers.launch
    tools.ensure()
    return tools.launch
