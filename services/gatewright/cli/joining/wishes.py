"""What `cluster add` is asked for, checked before any cluster is contacted."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from gatewright.fleet import enrolled
from gatewright.kube.proxy import proxy_for
from gatewright.model.errors import GatewrightError
from gatewright.model.formats.selectors import Requirement, SelectorError
from gatewright.model.names import CLUSTER_ID_ANNOTATION, LABEL_VALUE_LIMIT
from gatewright.model.objects import Json, annotations_of, dig, labels_of, name_of
from gatewright.model.registry.kinds import INSTALLATION

_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_OF_ANOTHER_CLUSTER = (CLUSTER_ID_ANNOTATION, *enrolled.ANNOTATIONS)
_NAME_FORMS = "lower-case letters, digits, dashes and dots, such as edge-1"


@dataclass(frozen=True)
class Wish:
    context: str
    installation: Json
    route: dict[str, str]  # fields of a kubeconfig's cluster

    @property
    def name(self) -> str:
        return name_of(self.installation)


def wish_for(context: str, name: str | None, labels: list[str], file: Json | None, route: Json) -> Wish:
    if not context:
        raise GatewrightError("the context's name is empty", "`kubectl config get-contexts` lists them.")
    name = name if name is not None else name_of(file) if file else name_from(context)
    if not _NAME.fullmatch(name) or len(name) > 253:
        raise GatewrightError(f"{name[:253]!r} cannot be a cluster's name", f"Use {_NAME_FORMS}.")
    # A file that was saved from another cluster's Installation must not bring that one's state along.
    notes = {key: value for key, value in annotations_of(file).items() if key not in _OF_ANOTHER_CLUSTER}
    spec = {key: value for key, value in dig(file, "spec", default={}).items() if key != "inherited"}
    stub = INSTALLATION.ref(name).stub(labels=labels_of(file) | _labels(labels), annotations=notes)
    return Wish(context, stub | {"spec": {"kubeconfigSecretRef": {"name": name}} | spec}, _route(route))


def name_from(context: str) -> str:
    """Clouds and kubeadm write contexts such as `arn:aws:eks:...:cluster/a`, `gke_a_b_c` and `admin@a`."""
    own = context.rpartition("/")[2] if context.startswith("arn:") else context
    name = own if _NAME.fullmatch(own) else re.sub(r"[^a-z0-9]+", "-", own.lower()).strip("-")
    if not name or len(name) > LABEL_VALUE_LIMIT:
        raise GatewrightError(f"context {context[:253]!r} gives no usable name", f"Give --name, in {_NAME_FORMS}.")
    return name


def _labels(given: list[str]) -> dict[str, str]:
    labels = {}
    for pair in (each.strip() for text in given for each in text.split(",")):
        key, equals, value = pair.partition("=")
        try:
            Requirement(key, "In", frozenset({value}))
        except SelectorError:
            equals = ""
        if not equals:
            raise GatewrightError(f"--label: {pair[:400]!r} is not a label", "Write KEY=VALUE, such as env=prod.")
        labels[key] = value
    return labels


def _route(given: Json) -> dict[str, str]:
    route = {key: value for key, value in given.items() if value is not None}
    if "server" in route and not _is_a_server(route["server"]):
        raise GatewrightError("--server is not an https URL", "Write it as in https://api.example.com:6443.")
    if route.get("proxy-url"):
        try:
            proxy_for("", route["proxy-url"])
        except ValueError:
            raise GatewrightError("--proxy-url is not an http, https or socks5 URL") from None
    return route


def _is_a_server(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme == "https" and bool(url.hostname) and url.port != 0 and "@" not in url.netloc
    except ValueError:
        return False
