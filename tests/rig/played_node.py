"""The sandbox's played node and istiod, at work in the background."""

import contextlib
import threading

from gatewright.model.names import Names
from gatewright.sandbox.actors import give_addresses
from gatewright.sandbox.istiod_part import PlayedIstiod
from gatewright.sandbox.kubelet import kubelet
from gatewright.sandbox.node import CONTROLLERS, PlayedNode
from tests.rig import ApiError


@contextlib.contextmanager
def played_node(cluster, also=lambda: None):
    api, done = cluster.client("istiod"), threading.Event()
    node, istiod = PlayedNode(api, Names()), PlayedIstiod(api, Names())

    def play():
        while not done.wait(0.3):
            with contextlib.suppress(ApiError, OSError):  # an object may go between two calls
                also()
                node.play()
                istiod.play()
                give_addresses(api)

    cluster.start_controllers(*CONTROLLERS)
    with kubelet(cluster, cluster.plane.folder / "certs", node.routes()):
        player = threading.Thread(target=play, daemon=True)
        player.start()
        try:
            yield
        finally:
            done.set()
            player.join()
