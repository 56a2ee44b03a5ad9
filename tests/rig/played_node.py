"""The sandbox's played node and istiod, at work in the background."""

import contextlib

from gatewright.model.names import Names
from gatewright.sandbox.actors import give_addresses
from gatewright.sandbox.istiod_part import PlayedIstiod
from gatewright.sandbox.kubelet import kubelet
from gatewright.sandbox.node import CONTROLLERS, PlayedNode
from tests.rig import ApiError
from tests.rig.background import repeating


@contextlib.contextmanager
def played_node(cluster, also=lambda: None):
    api = cluster.client("istiod")
    node, istiod = PlayedNode(api, Names()), PlayedIstiod(api, Names())

    def play():
        with contextlib.suppress(ApiError, OSError):  # an object may go between two calls
            also()
            node.play()
            istiod.play()
            give_addresses(api)

    cluster.start_controllers(*CONTROLLERS)
    with kubelet(cluster, cluster.plane.folder / "certs", node.routes()), repeating(play, 0.3):
        yield
