"""Plays a cloud's load balancer controller, in a thread."""

import contextlib

from gatewright.sandbox.actors import give_addresses
from tests.rig import ApiError
from tests.rig.background import repeating


def load_balancer(api):
    def assign():
        with contextlib.suppress(ApiError, OSError):  # a Service may go between the two calls
            give_addresses(api)

    return repeating(assign, 0.5)
