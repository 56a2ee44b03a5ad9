"""OLM's two programs on a test's cluster."""

import contextlib
import os
import threading
from pathlib import Path

from gatewright.model.names import Names
from gatewright.sandbox import olm_part
from gatewright.sandbox.actors import make_namespace, mark_available
from gatewright.sandbox.api import ApiError
from gatewright.sandbox.processes import Process
from gatewright.sandbox.services import clean_environment
from tests.olm.catalog import Catalog
from tests.rig import OPERAND_NAMESPACE, crds, ref, wait_for
from tests.rig.olm import CATALOGS, OLM, OPERATORS, PACKAGE, SOME_TIME, catalog_source, csv_name, operator_group

# Their intervals stay as they are: short ones hide the stalls that these tests are about.
_FLAGS = {
    "olm": ("--writeStatusName=", "--writePackageServerStatusName=", f"--namespace={CATALOGS}"),
    "catalog": ("--writeStatusName=", f"--namespace={CATALOGS}"),
}


class Olm:
    """With the objects that it needs."""

    def __init__(self, api, kubeconfig, folder):
        self._api, self._folder, self._given = api, folder, Path(os.environ["GATEWRIGHT_TEST_OLM"])
        self._env = clean_environment() | {"KUBECONFIG": str(kubeconfig)}
        self._catalogs, self._programs, self._done = [], {}, threading.Event()
        self._keeper = threading.Thread(target=self._keep)

    def __enter__(self):
        crds.install_from(self._api, self._given / "crds")
        for name in (OPERATORS, CATALOGS):
            make_namespace(self._api, name)
        self._api.apply({"apiVersion": "operators.coreos.com/v1", "kind": "OLMConfig", "metadata": {"name": "cluster"}})
        self._api.apply(operator_group())
        self._keeper.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._keeper.join()
        for program in self._programs.values():
            program.kill()
        for catalog in self._catalogs:
            catalog.stop()

    def publish(self, bundles, name="redhat-operators", address=None):
        """By default on a new port each time, because OLM keeps what it has read for half an hour."""
        self._catalogs.append(catalog := Catalog(bundles, name, address))
        self._api.apply(catalog_source(name, address=catalog.address))

    def _keep(self):
        while not self._done.wait(0.2):
            for name, flags in _FLAGS.items():  # either may exit on purpose
                if name not in self._programs or not self._programs[name].alive:
                    command = [str(self._given / name), *flags]
                    self._programs[name] = Process(command, self._folder / f"{name}.log", self._env)
            with contextlib.suppress(ApiError):
                self._play()

    def _play(self):
        """What the cluster lacks. One with a node lacks nothing."""


class RealOlm(Olm):
    """On a cluster with no node: the pods, the unpack Jobs and the operator itself are played."""

    def __init__(self, cluster, folder):
        super().__init__(cluster.client("other"), cluster.kubeconfig("olm"), folder)
        self.cluster = cluster
        self.pods_start = True  # of the operator
        self.bundles_unpack = True
        cluster.install_crds("sail")

    def csvs(self, namespace=OPERATORS):
        found = self.cluster.list(OLM, "ClusterServiceVersion", namespace)
        return {each["metadata"]["name"]: each.get("status", {}).get("phase") for each in found}

    def plans(self):
        """Each plan's CSVs, and whether it is approved."""
        specs = (each["spec"] for each in self.cluster.list(OLM, "InstallPlan", OPERATORS))
        return sorted((*spec["clusterServiceVersionNames"], spec["approved"]) for spec in specs)

    def image(self):
        return self.cluster.get("apps/v1", "Deployment", OPERATORS, PACKAGE)["spec"]["template"]["spec"]["containers"][
            0
        ]["image"]

    def wait_running(self, version, namespace=OPERATORS):
        __tracebackhide__ = True

        def ours():
            return {name: phase for name, phase in self.csvs(namespace).items() if name.startswith(PACKAGE)}

        wait_for(lambda: ours() == {csv_name(version): "Succeeded"}, f"only {version} to run", explain=self.describe)

    def describe(self):
        found = self.cluster.list(OLM, "Subscription")
        subscriptions = [each.get("status", {}) | {"catalogHealth": None} for each in found]
        return f"{self.csvs()}\n{self.plans()}\n{subscriptions}\n{self.cluster.condition('ControllerReady')}"

    def _play(self):
        api = self._api
        for each in api.list("apps/v1", "Deployment"):
            status, up = each["status"], self.pods_start or each["metadata"]["namespace"] == OPERAND_NAMESPACE
            seen = status.get("observedGeneration"), bool(status.get("availableReplicas"))
            if seen != (each["metadata"]["generation"], up):
                mark_available(api, each, up)
        for job in api.list("batch/v1", "Job", CATALOGS):
            if not job["status"]:
                self._unpack(job)
        if istio := api.get(*Names().istio_ref):
            olm_part.play_sail(api, Names(), istio)

    def _unpack(self, job):
        ends, status = ("FailureTarget", "Failed"), {"failed": 1}
        why = {"reason": "DeadlineExceeded", "message": "Job was active longer than specified deadline"}
        if self.bundles_unpack:
            image = job["spec"]["template"]["spec"]["initContainers"][-1]["image"]
            manifests = next(filter(None, (each.unpack(image) for each in self._catalogs)))
            data = {f"{index}.json": text for index, text in enumerate(manifests)}
            self._api.patch("v1", "ConfigMap", CATALOGS, job["metadata"]["ownerReferences"][0]["name"], {"data": data})
            ends, status, why = ("SuccessCriteriaMet", "Complete"), {"succeeded": 1, "completionTime": SOME_TIME}, {}
        conditions = [{"type": type_, "status": "True", **why} for type_ in ends]
        self._api.set_status(*ref(job), status | {"startTime": SOME_TIME, "conditions": conditions})
