"""Source objects for tests of the inventory, valid for the real CRDs, and a stage that plays them to it."""

from gatewright.endpoints.inventory import Inventory
from gatewright.endpoints.lookup import Istiod
from gatewright.endpoints.pages import page
from gatewright.endpoints.resolvers import INPUT_KINDS
from gatewright.endpoints.tracker import Tracker
from gatewright.model.messages.endpoints import ANNOTATION_PREFIXES, EndpointQuery, EndpointSettings
from gatewright.model.messages.events import Change, KindStatus, Marker, checksum_term
from gatewright.model.messages.snapshot import Snapshot
from gatewright.model.names import Names

NEWER, OLDER = ANNOTATION_PREFIXES
GATEWAY_API = "gateway.networking.k8s.io/v1"
OURS = Istiod(Names().controller_name, Names().revision, holds_default_tag=True)


def make(
    api_version, kind, name, spec=None, status=None, *, namespace="team-a", labels=None, prefix=NEWER, **annotations
):
    """Keywords become external-dns annotations."""
    metadata = {"name": name, "labels": labels or {}, **({"namespace": namespace} if namespace else {})}
    metadata["annotations"] = {prefix + key.replace("_", "-"): text for key, text in annotations.items()}
    parts = {part: value for part, value in (("spec", spec), ("status", status)) if value is not None}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **parts}


def created(second, obj):
    """The object as the API server would stamp it."""
    metadata = {"creationTimestamp": f"2026-01-01T00:00:{second:02}Z", "uid": f"{second}-{obj['metadata']['name']}"}
    return obj | {"metadata": obj["metadata"] | metadata}


def many_names(count):
    return [f"h{n}.example.com" for n in range(count)]


def many_addresses(count):
    return [f"10.{n >> 16}.{n >> 8 & 255}.{n & 255}" for n in range(count)]


def balanced(*addresses):
    points = [{"ip" if address[0].isdigit() else "hostname": address} for address in addresses]
    return {"loadBalancer": {"ingress": points}}


def service(name="echo", addresses=(), spec=None, **rest):
    spec = {"type": "LoadBalancer", "ports": [{"port": 80}], **(spec or {})}
    return make("v1", "Service", name, spec, balanced(*addresses), **rest)


def ingress(name="web", hosts=(), addresses=(), tls=(), **rest):
    spec = {"rules": [{"host": host} for host in hosts], "tls": [{"hosts": list(tls)}] if tls else []}
    return make("networking.k8s.io/v1", "Ingress", name, spec, balanced(*addresses), **rest)


def dns_endpoint(*entries, name="records", **rest):
    return make("externaldns.k8s.io/v1alpha1", "DNSEndpoint", name, {"endpoints": list(entries)}, **rest)


def entry(name, *targets, record_type="A", **rest):
    return {"dnsName": name, "recordType": record_type, "targets": list(targets), **rest}


def istio_gateway(*hosts, name="edge", selector=None, **rest):
    server = {"hosts": list(hosts), "port": {"name": "http", "number": 80, "protocol": "HTTP"}}
    return make("networking.istio.io/v1", "Gateway", name, {"servers": [server], "selector": selector or {}}, **rest)


def virtual_service(*hosts, name="shop", gateways=(), export_to=(), **rest):
    spec = {"hosts": list(hosts), "gateways": list(gateways), "exportTo": list(export_to)}
    return make("networking.istio.io/v1", "VirtualService", name, spec, **rest)


def scaleway(object_name="rec", **for_provider):
    spec = {"forProvider": for_provider}
    return make("domain.scaleway.upbound.io/v1alpha1", "Record", object_name, spec, namespace="")


def listener(protocol="HTTP", hostname=None, name="web", port=80, **allowed):
    optional = {"hostname": hostname, "allowedRoutes": allowed, "tls": protocol == "TLS" and {"mode": "Passthrough"}}
    return {"name": name, "port": port, "protocol": protocol, **{k: v for k, v in optional.items() if v}}


def gateway(*listeners, name="main", addresses=("192.0.2.1",), of_class="ours", sets_from=None, **rest):
    spec = {"gatewayClassName": of_class, "listeners": list(listeners) or [listener()]}
    spec |= {"allowedListeners": {"namespaces": sets_from}} if sets_from else {}
    return make(GATEWAY_API, "Gateway", name, spec, {"addresses": [{"value": value} for value in addresses]}, **rest)


def accepted_condition(status="True"):
    fixed = {"observedGeneration": 1, "reason": "Judged", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}
    return {"type": "Accepted", "status": status, **fixed}


def listener_set(*listeners, name="more", parent=None, accepted="True", refused=(), **rest):
    """`refused` names the listeners that its controller did not accept."""
    spec = {"parentRef": parent or {"name": "main"}, "listeners": list(listeners)}
    verdicts = [
        {
            "name": each["name"],
            "attachedRoutes": 0,
            "conditions": [accepted_condition(str(each["name"] not in refused))],
        }
        for each in listeners
    ]
    status = {"conditions": [accepted_condition(accepted)], "listeners": verdicts}
    return make(GATEWAY_API, "ListenerSet", name, spec, status, **rest)


def gateway_class(name="ours", controller=OURS.controller_name):
    return make(GATEWAY_API, "GatewayClass", name, {"controllerName": controller}, namespace="")


def namespace(name="team-a", labels=None):
    return make("v1", "Namespace", name, namespace="", labels=labels)


def route(*hosts, kind="HTTPRoute", name="app", parents=({"name": "main"},), accepted="True", **rest):
    """With `accepted=None` it has no status."""
    spec = {"parentRefs": list(parents), **({"hostnames": list(hosts)} if hosts else {})}
    if kind not in ("HTTPRoute", "GRPCRoute"):
        spec["rules"] = [{"backendRefs": [{"name": "backend", "port": 80}]}]
    condition = accepted_condition(accepted)
    verdicts = [{"parentRef": p, "controllerName": OURS.controller_name, "conditions": [condition]} for p in parents]
    version = GATEWAY_API + "alpha2" if kind in ("TCPRoute", "UDPRoute") else GATEWAY_API
    made = make(version, kind, name, spec, {"parents": verdicts} if accepted else None, **rest)
    made["metadata"]["generation"] = 1
    return made


def node(name, internal, external=None, *, cordoned=False):
    addresses = [{"type": "InternalIP", "address": internal}, {"type": "Hostname", "address": name}]
    addresses += [{"type": "ExternalIP", "address": external}] if external else []
    return make(
        "v1", "Node", name, {"unschedulable": True} if cordoned else None, status={"addresses": addresses}, namespace=""
    )


def backend(address, ready=True, **rest):
    return {"addresses": [address], "conditions": {"ready": ready}, **rest}


def endpoint_slice(of_service, *backends, **rest):
    labels = {"kubernetes.io/service-name": of_service}
    made = make("discovery.k8s.io/v1", "EndpointSlice", f"{of_service}-1", labels=labels, **rest)
    return made | {"addressType": "IPv4", "endpoints": list(backends)}


def one_of_each_kind():
    """Objects that declare `<source kind>.example.com` for every source kind."""
    protocols = {"HTTPRoute": "HTTP", "GRPCRoute": "HTTP", "TLSRoute": "TLS", "TCPRoute": "TCP", "UDPRoute": "UDP"}
    listeners = [listener(p, name=p.lower(), port=80 + n) for n, p in enumerate(dict.fromkeys(protocols.values()))]
    return [
        service(addresses=["192.0.2.2"], spec={"selector": {"istio": "edge"}}, hostname="service.example.com"),
        ingress(hosts=["ingress.example.com"], addresses=["192.0.2.3"]),
        dns_endpoint(entry("dnsendpoint.example.com", "192.0.2.4")),
        istio_gateway("istio-gateway.example.com", "*", selector={"istio": "edge"}),
        virtual_service("istio-virtualservice.example.com", gateways=["edge"]),
        scaleway(name="crossplane-scaleway-record", dnsZone="example.com", type="A", data="192.0.2.5"),
        gateway(*listeners),
        *(route(f"gateway-{kind.lower()}.example.com", kind=kind) for kind in ("HTTPRoute", "GRPCRoute", "TLSRoute")),
        *(route(kind=kind, hostname=f"gateway-{kind.lower()}.example.com") for kind in ("TCPRoute", "UDPRoute")),
    ]


class Stage:
    """Objects reach the inventory as in production: cut down by the registry, then folded into a snapshot."""

    def __init__(self, *objects, istiod=OURS, states=None, recalled=None, **settings):
        self.inventory = Inventory(EndpointSettings(**settings), istiod)
        self.tracker = Tracker(self.inventory)
        self.snapshot = Snapshot()
        self.now = 0
        self.states = states or {}
        self.inventory.recalled = recalled or {}
        self._serials = {kind.key: {} for kind in INPUT_KINDS}
        self._count = 0
        self.put(*objects)

    def put(self, *objects, gone=False):
        self.send(*objects, gone=gone)
        return self.beat()

    def send(self, *objects, gone=False):
        """Only as far as the snapshot."""
        for obj in objects:
            [kind] = [k for k in INPUT_KINDS if k.kind == obj["kind"] and obj["apiVersion"] in k.api_versions]
            place, name = key = obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
            self._count += 1
            self._serials[kind.key][key] = 0 if gone else self._count
            kept = None if gone else kind.normalize(obj, obj["apiVersion"])
            event = Change(kind=kind.key, namespace=place, name=name, object=kept, **self._position(kind.key))
            self.tracker.note(self.snapshot.apply(event))

    def delete(self, *objects):
        return self.put(*objects, gone=True)

    def beat(self, **states):
        """A marker from each watcher. Keywords set the state of kinds."""
        self.states |= states
        self._count += 1
        for group in {kind.watcher for kind in INPUT_KINDS}:
            keys = [kind.key for kind in INPUT_KINDS if kind.watcher == group]
            kinds = {k: KindStatus(state=self.states.get(k, "synced"), reason="403", **self._position(k)) for k in keys}
            marker = Marker(publisher="test", number=self._count, interval=5, kinds=kinds)
            self.tracker.note(self.snapshot.mark(group, marker, self.now))
        return self.catch_up()

    def catch_up(self):
        for _ in self.tracker.catch_up(self.snapshot, lambda kind: self.snapshot.sync(kind, self.now), self.now):
            pass
        return self

    def page(self, **query):
        return page("test", self.tracker, EndpointQuery(**query))

    def lines(self, **query):
        return [f"{e.dns_name} {e.record_type} {','.join(e.targets)}" for e in self.page(**query).items]

    def source(self, kind):
        return next(source for source in self.tracker.sources() if source.kind == kind)

    def _position(self, kind):
        live = {key: serial for key, serial in self._serials[kind].items() if serial}
        checksum = sum(checksum_term(key, serial) for key, serial in live.items())
        return {"epoch": "one", "serial": self._count, "count": len(live), "checksum": checksum}
