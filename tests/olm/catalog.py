"""A catalog, by default of a made-up operator, served over the part of the registry's gRPC API that OLM calls."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import grpc
import orjson

from gatewright.sandbox.ports import free_port
from tests.rig.olm import OLM, PACKAGE

_API = {"group": "mesh.example.com", "version": "v1", "kind": "Mesh"}
MESHES = f"meshes.{_API['group']}"


class Bundle(NamedTuple):
    version: str
    replaces: str = ""
    skip_range: str = ""
    channel: str = "stable"
    package: str = PACKAGE
    packed: bool = False  # in an image, which a Job must unpack
    manifests: tuple = ()  # of a real operator, its CSV first

    @property
    def name(self):
        return f"{self.package}.v{self.version}"

    @property
    def replaced(self):
        return self.replaces and self._replace(version=self.replaces).name


def chain(*versions, **rest):
    """Each replaces the one before it."""
    return [Bundle(version, before, **rest) for before, version in zip(("", *versions), versions, strict=False)]


class Catalog:
    """`vendor` goes into the operator's image, and so tells which catalog a pod came from."""

    def __init__(self, bundles, vendor, address=None):
        self.address, self._bundles, self._vendor = address or f"127.0.0.1:{free_port()}", bundles, vendor
        self._server = grpc.server(ThreadPoolExecutor(4))
        registry = {
            "ListBundles": grpc.unary_stream_rpc_method_handler(lambda *_: map(self._bundle, bundles)),
            "GetPackage": grpc.unary_unary_rpc_method_handler(self._package),
        }
        health = {"Check": grpc.unary_unary_rpc_method_handler(lambda *_: b"\x08\x01")}
        for service, methods in (("api.Registry", registry), ("grpc.health.v1.Health", health)):
            self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, methods)])
        self._server.add_insecure_port(self.address)
        self._server.start()

    def stop(self):
        self._server.stop(0)

    def unpack(self, image):
        """The manifests in a bundle's image, if it is of this catalog."""
        return next((self._manifests(each) for each in self._bundles if self._image(each) == image), None)

    def _image(self, bundle):
        return f"{self._vendor}/bundle:{bundle.name}"

    def _manifests(self, bundle):
        made_up = [self._csv(bundle), *([_crd(bundle.version)] if bundle.package == PACKAGE else [])]
        return [orjson.dumps(each).decode() for each in bundle.manifests or made_up]

    def _package(self, request, _):
        name = request[2:].decode()
        heads = {each.channel: each.name for each in self._bundles if each.package == name}
        channels = [(2, _message((1, channel), (2, head))) for channel, head in heads.items()]
        return _message((1, name), *channels, (3, next(iter(heads))))

    def _bundle(self, bundle):
        manifests, ours = self._manifests(bundle), bundle.package == PACKAGE
        # Without these, OLM sees no conflict between two versions.
        properties = {"olm.package": {"packageName": bundle.package, "version": bundle.version}}
        properties |= {"olm.gvk": _API} if ours else {}
        return _message(
            *((1, bundle.name), (2, bundle.package), (3, bundle.channel)),
            *([(6, self._image(bundle))] if bundle.packed else [(4, manifests[0]), *((5, each) for each in manifests)]),
            *((9, bundle.version), (10, bundle.skip_range), (13, bundle.replaced)),
            *((12, _message((1, type_), (2, orjson.dumps(value)))) for type_, value in properties.items()),
        )

    def _csv(self, bundle):
        labels = {"app": bundle.package}
        container = {"name": "operator", "image": f"{self._vendor}/operator:{bundle.version}"}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
        deployment = {"name": bundle.package, "spec": {"selector": {"matchLabels": labels}, "template": template}}
        owned = [{"name": MESHES, "version": "v1", "kind": _API["kind"]}]
        spec = {
            "displayName": bundle.package,
            "version": bundle.version,
            "replaces": bundle.replaced,
            "installModes": [{"type": "AllNamespaces", "supported": True}],
            "install": {"strategy": "deployment", "spec": {"deployments": [deployment]}},
            "customresourcedefinitions": {"owned": owned if bundle.package == PACKAGE else []},
        }
        return {"apiVersion": OLM, "kind": "ClusterServiceVersion", "metadata": {"name": bundle.name}, "spec": spec}


def _crd(release):
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    names = {"plural": "meshes", "kind": _API["kind"]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": MESHES, "labels": {"release": release}},
        "spec": {"group": _API["group"], "names": names, "scope": "Cluster", "versions": [version]},
    }


def _message(*fields):
    """Protocol buffers, where every field is text, bytes or a message."""
    encoded = bytearray()
    for number, value in fields:
        data = value.encode() if isinstance(value, str) else value
        encoded.append(number << 3 | 2)
        length = len(data)
        while length > 127:
            encoded.append(length & 127 | 128)
            length >>= 7
        encoded += bytes([length]) + data
    return bytes(encoded)
