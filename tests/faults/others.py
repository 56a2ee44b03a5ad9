"""The cluster's other actors, played on a thread: a node that runs istiod, OLM, and the garbage collector."""

import contextlib
import threading

from gatewright.model.names import Names
from gatewright.sandbox import olm_part
from gatewright.sandbox.actors import mark_available
from tests.rig import ISTIOD, ApiError

NAMES = Names()


class OtherActors:
    def __init__(self, cluster):
        self.olm = False
        self._cluster = cluster
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ended.set()
        self._thread.join()

    def start_olm(self):
        self._cluster.install_crds("olm")
        olm_part.prepare(self._cluster, NAMES)
        self.olm = True

    def _run(self):
        while not self._ended.wait(0.1):
            with contextlib.suppress(ApiError, OSError):  # the API server may be the fault
                self._run_pods()
                if self.olm:
                    olm_part.play(self._cluster, NAMES)
                    self._collect_garbage()

    def _run_pods(self):
        istiod = self._cluster.get(*ISTIOD)
        if istiod and istiod["status"].get("observedGeneration") != istiod["metadata"]["generation"]:
            mark_available(self._cluster, istiod)

    def _collect_garbage(self):
        """The real collector finds a new CRD only after 30 s."""
        if self._cluster.get(*NAMES.istio_ref):
            return
        if (istiod := self._cluster.get(*ISTIOD)) and istiod["metadata"].get("ownerReferences"):
            self._cluster.delete(*ISTIOD)
        self._cluster.delete(*NAMES.istio_revision_ref)
