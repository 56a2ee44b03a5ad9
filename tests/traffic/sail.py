"""The Sail operator's image, and its bundle for a catalog."""

import yaml

from tests.deployment import images
from tests.olm.catalog import Bundle
from tests.traffic import istio, supplies

PACKAGE = "sailoperator"
_IMAGE = "localhost/sail-operator:local"


def make_image():
    return images.from_files(_IMAGE, {"/sail-operator": supplies.sail() / "sail-operator"}, "USER 65532:65532")


def bundle():
    """As published, but for the names of its images and the descriptions in its CRDs."""
    files = sorted((supplies.sail() / "manifests").glob("*.yaml"))
    manifests = [yaml.load(each.read_text(), yaml.CSafeLoader) for each in files]
    [csv] = (each for each in manifests if each["kind"] == "ClusterServiceVersion")
    [deployment] = csv["spec"]["install"]["spec"]["deployments"]
    pod, version = deployment["spec"]["template"], supplies.VERSIONS[0]
    pod["spec"]["containers"][0]["image"] = _IMAGE
    for part, image in (("istiod", "pilot"), ("proxy", "proxyv2")):
        pod["metadata"]["annotations"][f"images.{version.replace('.', '_')}.{part}"] = istio.image_name(image, version)
    others = (_undescribed(each) for each in manifests if each is not csv)
    return Bundle(csv["spec"]["version"], package=PACKAGE, manifests=(csv, *others))


def _undescribed(value):
    """With no image to unpack, the InstallPlan holds the manifests, and must fit in etcd."""
    if isinstance(value, dict):
        return {k: _undescribed(v) for k, v in value.items() if not (k == "description" and isinstance(v, str))}
    return list(map(_undescribed, value)) if isinstance(value, list) else value
