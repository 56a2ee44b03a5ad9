"""The cluster that contenders take turns on: OpenShift's APIs on a real control plane, put back between turns."""

from pathlib import Path

from gatewright.sandbox.api import Ref
from gatewright.sandbox.crds import install_crds, stand_in
from tests.rig import OPERAND_NAMESPACE, Cluster, crds, wait_for

CONFIG = "config.openshift.io/v1"
PROXY = Ref(CONFIG, "Proxy", None, "cluster")
OPERATORS_NAMESPACE = "openshift-operators"
CRD_SETS = ("gateway-api", "openshift", "olm")


class Stage(Cluster):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.checkpoint()

    def become_openshift(self) -> None:
        marker = stand_in("operator.openshift.io", ["v1"], "openshiftapiservers", "OpenShiftAPIServer", False)
        install_crds(self, [marker, *(crd for name in CRD_SETS for crd in crds.load(name))])
        for namespace in (OPERAND_NAMESPACE, OPERATORS_NAMESPACE):
            self.make_namespace(namespace)
        for kind in ("Infrastructure", "Proxy", "APIServer"):
            self.create({"apiVersion": CONFIG, "kind": kind, "metadata": {"name": "cluster"}, "spec": {}})
        topology = {"controlPlaneTopology": "HighlyAvailable", "infrastructureTopology": "HighlyAvailable"}
        self.set_status(CONFIG, "Infrastructure", None, "cluster", topology)
        self.checkpoint()

    def checkpoint(self) -> None:
        """Make the present state the one that `rewind` returns to."""
        while True:
            revisions, contents = self.etcd.revisions(), self.etcd.contents()
            if revisions == self.etcd.revisions():
                self._baseline, self._pristine = contents, revisions
                return

    def keep_additions(self) -> None:
        """Let `rewind` leave what was added so far, unless it changes. For more than a checkpoint can hold."""
        self._pristine = self.etcd.revisions() | self._pristine

    def rewind(self) -> None:
        wait_for(self._sweep, "the cluster to be as at the checkpoint")
        self.close()
        self.audit.forget()
