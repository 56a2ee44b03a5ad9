"""Sets of CRDs by name: the real manifests where this machine has them, else stand-ins."""

import functools
import os
from pathlib import Path

import pytest
import yaml

from gatewright.sandbox.crds import install_crds, stand_in, stand_ins

# The API groups whose stand-ins replace each set.
_GROUPS = {
    "gateway-api": ("gateway.networking.k8s.io",),
    "gateway-api-experimental": ("gateway.networking.k8s.io",),
    "olm": ("operators.coreos.com",),
    "sail": ("sailoperator.io",),
    "openshift": ("config.openshift.io", "ingress.operator.openshift.io"),
    "openshift-techpreview": ("config.openshift.io",),
    "inference": ("inference.networking.k8s.io", "inference.networking.x-k8s.io"),
    "external-dns": ("externaldns.k8s.io",),
    "istio": (),
}
# Kinds that tests create and no watcher watches.
_UNWATCHED = (
    stand_in("inference.networking.k8s.io", ["v1"], "inferencepools", "InferencePool", True),
    stand_in("inference.networking.x-k8s.io", ["v1alpha2"], "inferencepools", "InferencePool", True),
    stand_in("externaldns.k8s.io", ["v1alpha1"], "dnsendpoints", "DNSEndpoint", True),
)
_EXPERIMENTAL = ("TCPRoute", "UDPRoute")


def shared_folder():
    """Holds `crds/<set>/*.yaml` and other material from outside the repository. It need not exist."""
    return Path(os.environ.get("GATEWRIGHT_TEST_SHARED") or Path(__file__).resolve().parents[3] / "shared")


def need_shared(*parts):
    """A path in the shared folder. Skips the test if it is not there."""
    path = shared_folder().joinpath(*parts)
    if not path.exists():
        pytest.skip(f"needs {'/'.join(parts)} in the folder that GATEWRIGHT_TEST_SHARED names")
    return path


def are_real(name):
    return (shared_folder() / "crds" / name).is_dir()


def load(name, real=False):
    """The CRDs of a set; "installation" is our own. Do not change the result: it is cached."""
    if name == "installation":
        from gatewright.model.api.crds import own_crds

        return own_crds()
    if real or are_real(name) or not _GROUPS[name]:
        return _read(need_shared("crds", name))
    experimental = name == "gateway-api-experimental"
    found = [*stand_ins(_GROUPS[name]), *(crd for crd in _UNWATCHED if crd["spec"]["group"] in _GROUPS[name])]
    return [crd for crd in found if (crd["spec"]["names"]["kind"] in _EXPERIMENTAL) == experimental]


def install_from(cluster, folder):
    install_crds(cluster, _read(folder))


@functools.cache
def _read(folder):
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return [crd for path in sorted(folder.glob("*.yaml")) for crd in yaml.load_all(path.read_bytes(), loader) if crd]
