"""Values that change the proxies, and values that would harm traffic, each with the cause that a refusal must name."""

from tests.deployment.release import HUB
from tests.rig.objects import DEFAULT_CLASS
from tests.traffic.istio import image_name
from tests.traffic.shops import HIDDEN
from tests.traffic.supplies import VERSIONS

EXITING = {"global": {"proxy": {"image": image_name("pilot", VERSIONS[0])}}}


def in_the_overlay(**container):
    pod = {"containers": [{"name": "istio-proxy", **container}]}
    return {"gatewayClasses": {DEFAULT_CLASS: {"deployment": {"spec": {"template": {"spec": pod}}}}}}


def log_level(level):
    return {"global": {"proxy": {"logLevel": level}}}


BAD = {
    "a hidden namespace": (HIDDEN, "shop.example.com on Gateway apps/a would lose its listener on port 80"),
    "a lost backend": (
        {"meshConfig": {"defaultServiceExportTo": ["~"]}},
        "shop.example.com on Gateway apps/a would lose its backend backend.apps:80",
    ),
    "a filter that the proxy lacks": (
        {"pilot": {"env": {"PILOT_ENABLE_METADATA_EXCHANGE": "true"}}},
        "rejects its configuration",
    ),
    "mesh settings that do not load": ({"meshConfig": {"accessLogEncoding": "json"}}, "meshConfig.accessLogEncoding"),
    "an istiod that exits": ({"pilot": {"extraContainerArgs": ["--keepaliveTimeout=soon"]}}, "invalid duration"),
    "an istiod without an image": ({"pilot": {"image": f"{HUB}/absent:1"}}, f"cannot get its image {HUB}/absent:1"),
    "an istiod that ignores TLS routes": (
        {"pilot": {"env": {"PILOT_IGNORE_RESOURCES": "tlsroutes.gateway.networking.k8s.io"}}},
        "shop.example.com on Gateway apps/a would lose its listener on port 8443",
    ),
    "a proxy image that exits": (EXITING, "a new proxy of Gateway apps/a exits with code"),
    "a proxy without an image": (in_the_overlay(image=f"{HUB}/absent:1"), f"cannot get its image {HUB}/absent:1"),
    "a Service that selects no pod": (
        {"gatewayClasses": {DEFAULT_CLASS: {"service": {"spec": {"selector": {"tier": "edge"}}}}}},
        "the Service of Gateway apps/a would lose all its endpoints",
    ),
    "a proxy with a wrong log level": (log_level("loud"), "a new proxy of Gateway apps/a exits with code"),
}
