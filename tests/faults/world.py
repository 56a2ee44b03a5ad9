"""An admin's wishes, the services that fulfil them, and the checks that follow every fault."""

import contextlib
import itertools
import time

from gatewright.installer.control_plane.helm.record import identity, read_record
from gatewright.installer.control_plane.istiod import sync_stamp
from gatewright.model.istio.release import decode_release
from tests.faults.others import NAMES, OtherActors
from tests.rig import (
    FINALIZER,
    GATEWAY_API,
    ISTIOD,
    NETWORK_POLICY,
    OPERAND_NAMESPACE,
    RELEASE,
    TIMEOUT,
    class_ref,
    find_condition,
    ref,
    wait_for,
)
from tests.rig.mesh import CORE
from tests.rig.release import MESH_CONFIG

RECOVERIES = []  # (fault, seconds): printed, and never asserted on

INSTALLATION = ("gatewright.dev/v1alpha1", "Installation", None, "kubernetes")
PATIENCE = 2 * TIMEOUT  # one recovery can hold several of the product's own timeouts
REPAIR_PATIENCE = PATIENCE
_QUIET_SECONDS = 1.5


class World:
    """Changes made through its methods are remembered, so it knows what the cluster must come to."""

    def __init__(self, mesh):
        self.mesh, self.cluster, self.bus = mesh, mesh.cluster, mesh.bus
        self.others = OtherActors(self.cluster)
        self.services = {}
        self.classes = []
        self.version, self.mode = "v1.30.1", "Helm"
        self._numbers = itertools.count(1)
        self._changes = 0
        self._clock = None
        self._disturbed = False
        mesh.env.pop("GATEWRIGHT_LEASE_SECONDS", None)  # the product's default, so that times are those users see

    def __enter__(self):
        self.cluster.install_crds("installation")
        self._write_installation()
        self.others.__enter__()
        return self

    def __exit__(self, *_):
        self.others.__exit__()

    def start(self, names=CORE, **options):
        self.services |= self.mesh.serve_each(names, **options)

    def install(self):
        with self.fault(None):
            self.add_class()

    # --- what an admin does

    def add_class(self, name=None):
        name = name or f"class-{next(self._numbers)}"
        self.cluster.make_class(name)
        self.classes.append(name)
        self._changes += 1
        return name

    def remove_class(self, name):
        self.cluster.delete(*class_ref(name))
        self.classes.remove(name)
        self._changes += 1

    def want(self, *, version=None, mode=None):
        self.version, self.mode = version or self.version, mode or self.mode
        self._write_installation()
        self._changes += 1

    def damage(self):
        self.cluster.delete(*MESH_CONFIG)

    def disturb(self):
        """Work for two watchers, the installer, Helm and the status service, so that the checks prove they live."""
        self._disturbed = True
        self.damage()
        self.add_class()

    # --- the checks

    @contextlib.contextmanager
    def fault(self, name, *, replaces_istiod=False):
        """The block does the harm and ends it. Recovery is timed from the block's end, or from `start_clock`."""
        __tracebackhide__ = True
        mark, istiod, records = self.cluster.audit.mark(), self.cluster.get(*ISTIOD), self.records()
        version, self._changes, self._clock, self._disturbed = self.version, 0, None, False
        yield
        began = self._clock or time.monotonic()
        self.wait_converged()
        if name:
            RECOVERIES.append((name, time.monotonic() - began))
        self.cluster.audit.wait_quiet(_QUIET_SECONDS)
        self.wait_converged()
        if self.classes and self._disturbed:
            self._check_repair()
        if self.classes:
            self._check_istiod(None if replaces_istiod else istiod, mark, may_restart=self.version != version)
        self._check_revisions(records)

    def start_clock(self):
        self._clock = time.monotonic()

    def wait_converged(self):
        __tracebackhide__ = True
        wait_for(lambda: self.assert_converged() or True, "the cluster to converge", timeout=PATIENCE, interval=0.1)

    def records(self):
        """Helm's revisions by the uid of their Secret, oldest first."""
        secrets = self.cluster.list("v1", "Secret", OPERAND_NAMESPACE, labels=f"owner=helm,name={RELEASE}")
        secrets.sort(key=lambda secret: int(secret["metadata"]["labels"]["version"]))
        return {secret["metadata"]["uid"]: decode_release(secret) for secret in secrets}

    def assert_converged(self):
        classes = {each["metadata"]["name"]: each for each in self.cluster.list(GATEWAY_API, "GatewayClass")}
        assert classes.keys() == set(self.classes), f"the classes are {list(classes)}"
        for name, each in classes.items():
            ready = find_condition(each, "ControllerReady")
            assert ready.get("status") == "True", f"{name} says {ready}"
            assert self.mode == "OLM" or self.version in ready["message"], f"{name} says {ready}"
            assert (FINALIZER in each["metadata"].get("finalizers", [])) == (self.mode == "Helm"), f"{name}'s finalizer"
        if not classes:
            self._assert_uninstalled()
        elif self.mode == "Helm":
            self._assert_installed(classes.values())
        else:
            assert self.cluster.get(*NAMES.istio_ref) and not self.records(), "the operator is not in charge"

    def _assert_installed(self, classes):
        assert self.cluster.get(*MESH_CONFIG), "the mesh's ConfigMap is missing"
        *_, release = self.records().values() or [None]
        assert release and (release.status, release.version) == ("deployed", self.version), f"the release is {release}"
        assert release.values["gatewayClasses"].keys() == set(self.classes), "the release has other classes"
        for obj in release.objects:
            address = ref(obj)
            assert self.cluster.get(*address._replace(namespace=OPERAND_NAMESPACE)), f"{address} is missing"
        istiod = self.cluster.get(*ISTIOD)
        image = istiod["spec"]["template"]["spec"]["containers"][0]["image"]
        assert image.endswith(self.version.removeprefix("v")), f"istiod runs {image}"
        assert self.cluster.get(*NETWORK_POLICY), "the NetworkPolicy is missing"
        # The installer's last writes. On a slow machine they could otherwise be taken for part of the next fault.
        assert read_record(self.cluster.get(*NAMES.record_ref)).good == identity(release), "it is not recorded as good"
        stamps = {each["metadata"].get("annotations", {}).get(NAMES.sync_annotation) for each in classes}
        assert stamps == {sync_stamp(istiod)}, "istiod has not been told to look at every class"

    def _assert_uninstalled(self):
        for api_version, kind in (
            ("apps/v1", "Deployment"),
            *(("v1", kind) for kind in ("Secret", "Service", "ServiceAccount", "ConfigMap")),
            *(("rbac.authorization.k8s.io/v1", kind) for kind in ("ClusterRole", "ClusterRoleBinding", "Role")),
            *(("admissionregistration.k8s.io/v1", f"{way}WebhookConfiguration") for way in ("Mutating", "Validating")),
        ):
            left = self.cluster.list(api_version, kind, labels=f"app.kubernetes.io/instance={RELEASE}")
            assert not left, f"{[ref(obj) for obj in left]} are left"
        assert not self.records() and not self.cluster.get(*NETWORK_POLICY), "records or the policy are left"

    def _check_repair(self):
        """A Helm run puts back whatever is missing, so converging after one says nothing of the watch on operands."""
        self.damage()
        wait_for(
            lambda: self.cluster.get(*MESH_CONFIG), "a repair that only a watch can prompt", timeout=REPAIR_PATIENCE
        )
        self.cluster.audit.wait_quiet(_QUIET_SECONDS)

    def _check_istiod(self, before, mark, *, may_restart):
        writes = [call for call in self.cluster.audit.writes(mark) if call.resource == "deployments"]
        assert not [call for call in writes if call.verb == "delete"], "istiod's Deployment was deleted"
        if before:
            now = self.cluster.get(*ISTIOD)
            assert now["metadata"]["uid"] == before["metadata"]["uid"], "istiod's Deployment was replaced"
            rollouts = now["metadata"]["generation"] - before["metadata"]["generation"]
            assert rollouts <= may_restart, f"istiod's spec changed {rollouts} times: {writes}"

    def _check_revisions(self, before):
        """A run that a fault cut short leaves a revision too, so only the completed ones count."""
        records = self.records()
        completed = [uid for uid, release in records.items() if release.description.endswith(" complete")]
        new = [records[uid] for uid in completed if uid not in before]
        assert len(new) <= self._changes, f"{self._changes} changes made the revisions {new}"
        for one, next_ in itertools.pairwise(records):
            first, second = records[one], records[next_]
            if one in completed and next_ not in before:
                assert (first.version, first.values) != (second.version, second.values), f"{second} changes nothing"

    def _write_installation(self):
        head = {"apiVersion": INSTALLATION[0], "kind": INSTALLATION[1], "metadata": {"name": INSTALLATION[3]}}
        self.cluster.apply(head | {"spec": {"version": self.version, "mode": self.mode}})


def leads(service):
    return service.metric("gatewright_leader", cluster="kubernetes") == 1


def leader_first(*replicas):
    """Waits until exactly one of them leads."""

    def ordered():
        leading = [each for each in replicas if leads(each)]
        return len(leading) == 1 and [*leading, *(each for each in replicas if each not in leading)]

    return wait_for(ordered, "exactly one replica to lead")
