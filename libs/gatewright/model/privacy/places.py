"""The places in Helm values and Kubernetes objects that are known to hold no secret. Any other may hold one.

A place is safe only for text of its own shape, so a secret that slips into the wrong line is still hidden.
What the installer writes into the values must be at a safe place, or a bundle would plan otherwise than its cluster.
"""

import re
from collections.abc import Iterator
from typing import Any

from gatewright.model.formats.pointers import Path

# The kinds on which Helm values can put labels.
LABELLED_KINDS = frozenset(
    {"Deployment", "Pod", "Service", "ServiceAccount", "HorizontalPodAutoscaler", "PodDisruptionBudget"}
)

_AMOUNT = re.compile(r"(?:[0-9.]++(?:[numskhKMGT%]|ms|[KMGT]i)?)+")
_WORD = re.compile(r"[A-Za-z_-]{1,40}")
_CONSTANT = re.compile(r"[A-Z][A-Za-z_]{1,40}")
_NAME = re.compile(r"[\w./:,*-]{1,2000}", re.ASCII)
_LOG_LEVELS = re.compile(r"(?:(?:\w++:)?(?:trace|debug|info|warning|warn|error|critical|fatal|off|none),?)+")
_ADDRESS = re.compile(r"\S+")
_TEXT = re.compile(r".*", re.DOTALL)
_FLAG_OR_FEW = re.compile(r"(?i:true|false|)|-?[0-9]{1,3}(\.[0-9]{1,2})?(ms|[smh%]|[KMG]i)?")

_LABEL = (
    r"app|istio|release|helm\.sh~chart|app\.kubernetes\.io~(name|instance|part-of|managed-by|component|version)"
    r"|(([a-z.]+\.)?istio\.io|gatewright\.dev|gateway\.networking\.k8s\.io)~[^/]+"
)
_ANNOTATION = (
    r"(gatewright\.dev|(meta\.)?helm\.sh|deployment\.kubernetes\.io|gateway\.networking\.k8s\.io)~[^/]+"
    r"|target\.workload\.openshift\.io~management|openshift\.io~required-scc|kubernetes\.io~description"
)
_OVERLAY = r"gatewayClasses/[^/]+/(deployment|service|serviceAccount|horizontalPodAutoscaler|podDisruptionBudget)"


def _table(*rows: tuple[re.Pattern[str], str]) -> list[tuple[re.Pattern[str], re.Pattern[str]]]:
    """In a row's places, `#` is any item of a list and `~` is a slash within a key."""
    return [(shape, re.compile("|".join(places.split()))) for shape, places in rows]


_IN_KUBERNETES = _table(
    (_TEXT, rf"(.*/)?annotations/({_ANNOTATION})"),
    (_ADDRESS, r"(.*/)?(initC|c)ontainers/#/image"),
    (
        _NAME,
        rf"""
        (.*/)?(labels|matchLabels|selector)/({_LABEL})
        (.*/)?(nodeSelector|tolerations|affinity|topologySpreadConstraints)/.*
        (.*/)?(name|namespace|apiVersion|apiGroup|scope|(secret|serviceAccount|priorityClass)Name|mountPath|fieldPath)
        (.*/)?(matchExpressions/#|items/#|[a-zA-Z]+KeyRef)/key
        (.*/)?(loadBalancerClass|loadBalancerSourceRanges/#|ipFamilies/#|clusterIP|targetPort)
        """,
    ),
    (_CONSTANT, r"(.*/)?(kind|type|protocol|operator|whenUnsatisfiable|[a-zA-Z]+Policy|capabilities/(add|drop)/#)"),
    (
        _AMOUNT,
        r"""
        (.*/)?(resources/(limits|requests)/[^/]+|sizeLimit|divisor|averageValue|maxSurge|maxUnavailable|minAvailable)
        (.*/)?([a-zA-Z]*([pP]ort|[sS]econds|[rR]eplicas)|runAsUser|runAsGroup|fsGroup|generation|observedGeneration)
        """,
    ),
)
# In these the user chooses the keys, so a key says nothing of its value.
_OPEN_MAP = re.compile(
    r"(?:^|/)(?:annotations|labels|matchLabels|selector|data|stringData|binaryData|volumeAttributes|options|env)"
    r"/(?!#|match(?:Labels|Expressions)/)"
)
_KNOWN_KEY = re.compile(rf"(.*/)?(annotations/({_ANNOTATION})|(labels|matchLabels|selector)/({_LABEL}))")

# The chart reads what is under `pilot` as if it stood at the top, so these leave that out.
_IN_VALUES = _table(
    (_TEXT, rf"(pod|deployment|service|serviceAccount)Annotations/({_ANNOTATION})"),
    (
        _ADDRESS,
        r"""
        (global/)?hub (global/proxy(_init)?/)?image
        meshConfig/defaultConfig/proxyMetadata/(HTTPS?_PROXY|https?_proxy)
        """,
    ),
    (re.compile(r"[^@?]*"), r"meshConfig/defaultConfig/proxyMetadata/(NO_PROXY|no_proxy)"),
    (_LOG_LEVELS, r"global/(logging/level|proxy/(logLevel|componentLogLevel))"),
    (re.compile(r"[0-9a-f.:/,* ]+"), r"global/proxy/(in|ex)clude[a-zA-Z]+"),
    (re.compile(r"--tls-(cipher-suites|min-version)=[A-Z0-9_,.]+"), r"extraContainerArgs/#"),
    (
        _NAME,
        rf"""
        (global/)?(tag|variant|profile|platform) revision revisionTags/# defaultRevision compatibilityVersion ownerName
        (pod|deployment)Labels/({_LABEL}) ipFamilies/# env/#/name
        global/(istioNamespace|trustBundleName|trustDomain|meshID|network|multiCluster/clusterName|priorityClassName)
        global/imagePullSecrets/#(/name)? global/proxy/clusterDomain
        env/(PILOT_GATEWAY_API_(CONTROLLER|DEFAULT_GATEWAYCLASS)_NAME|PILOT_IGNORE_RESOURCES|COMPLIANCE_POLICY)
        meshConfig/(accessLogFile|rootNamespace|trustDomain|trustDomainAliases/#|defaultProviders/[a-zA-Z]+/#)
        meshConfig/(tlsDefaults|meshMTLS)/(minProtocolVersion|cipherSuites/#|ecdhCurves/#)
        meshConfig/extensionProviders/#/(name|[a-zA-Z]+/service|[a-zA-Z]+/(http/headers|grpc/initialMetadata)/#/name)
        meshConfig/defaultConfig/(discoveryAddress|meshId|image/imageType)
        """,
    ),
    (
        _WORD,
        r"""
        global/(imagePullPolicy|proxy/(tracer|autoInject)) pdb/unhealthyPodEvictionPolicy ipFamilyPolicy
        meshConfig/(accessLogEncoding|ingressControllerMode|outboundTrafficPolicy/mode)
        meshConfig/defaultConfig/(proxyHeaders/[a-zA-Z]+/mode|gatewayTopology/forwardClientCertDetails)
        """,
    ),
    (
        _AMOUNT,
        r"""
        rollingMax(Surge|Unavailable) keepaliveMaxServerConnectionAge global/defaultResources/(limits|requests)/[^/]+
        meshConfig/(defaultConfig/)?[a-zA-Z]+(Timeout|Duration|Port) meshConfig/extensionProviders/#/[a-zA-Z]+/port
        """,
    ),
)
# The values that the chart, or istiod, copies into objects as they are.
_PART_OF_AN_OBJECT = re.compile(
    rf"({_OVERLAY}|gateways/(securityContext|seccompProfile)|global/(proxy(_init)?|waypoint)/(resources|lifecycle)"
    r"|resources|seccompProfile|volumes|volumeMounts|initContainers|envVarFrom|autoscaleBehavior"
    r"|nodeSelector|tolerations|affinity|topologySpreadConstraints)/"
)


def place_at(path: Path) -> str:
    return "/".join("#" if isinstance(step, int) else step.replace("/", "~").replace("#", "~") for step in path)


def says_nothing(leaf: object) -> bool:
    """Null, a flag, or an amount of up to three digits. These stand all over any cluster."""
    return leaf is None or bool(_FLAG_OR_FEW.fullmatch(str(leaf)))


def is_safe_in_object(place: str, leaf: object) -> bool:
    """Credentials in an address are the caller's to hide."""
    is_open = _OPEN_MAP.search(place) and not _KNOWN_KEY.fullmatch(place)
    return says_nothing(leaf) or (not is_open and _fits(_IN_KUBERNETES, place, leaf))


def is_safe_in_values(place: str, leaf: object) -> bool:
    """Credentials in an address are the caller's to hide."""
    place = place.removeprefix("pilot/")
    if says_nothing(leaf) or _fits(_IN_VALUES, place, leaf):
        return True
    return bool(_PART_OF_AN_OBJECT.match(place)) and is_safe_in_object(place, leaf)


def is_safe_label(key: str, value: object) -> bool:
    return is_safe_in_object(place_at(("labels", key)), value)


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, (*path, str(key)))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from leaves(item, (*path, index))
    else:
        yield path, value


def _fits(table: list[tuple[re.Pattern[str], re.Pattern[str]]], place: str, leaf: object) -> bool:
    return any(places.fullmatch(place) and shape.fullmatch(str(leaf)) for shape, places in table)
