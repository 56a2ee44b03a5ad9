"""OpenShift's cluster-wide TLS profile, as values for the istiod chart."""

from dataclasses import dataclass
from typing import Any

from gatewright.model.errors import GatewrightError
from gatewright.model.istio.versions import minor
from gatewright.model.objects import Json

_REMEDY = "Correct spec.tlsSecurityProfile of the APIServer named cluster."

# Each table maps a profile's name for a cipher to its IANA name. Together they hold what Go, and so istiod, accepts.
_MODERN = {name: name for name in ("TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256")}


def _ecdhe(*ciphers: tuple[str, str]) -> dict[str, str]:
    return {f"ECDHE-{key}-{name}": f"TLS_ECDHE_{key}_WITH_{iana}" for name, iana in ciphers for key in ("ECDSA", "RSA")}


_INTERMEDIATE = _MODERN | _ecdhe(
    ("AES128-GCM-SHA256", "AES_128_GCM_SHA256"),
    ("AES256-GCM-SHA384", "AES_256_GCM_SHA384"),
    ("CHACHA20-POLY1305", "CHACHA20_POLY1305_SHA256"),
)
_OLD = (
    _INTERMEDIATE
    | _ecdhe(
        ("AES128-SHA256", "AES_128_CBC_SHA256"), ("AES128-SHA", "AES_128_CBC_SHA"), ("AES256-SHA", "AES_256_CBC_SHA")
    )
    | {
        "AES128-GCM-SHA256": "TLS_RSA_WITH_AES_128_GCM_SHA256",
        "AES256-GCM-SHA384": "TLS_RSA_WITH_AES_256_GCM_SHA384",
        "AES128-SHA256": "TLS_RSA_WITH_AES_128_CBC_SHA256",
        "AES128-SHA": "TLS_RSA_WITH_AES_128_CBC_SHA",
        "AES256-SHA": "TLS_RSA_WITH_AES_256_CBC_SHA",
        "DES-CBC3-SHA": "TLS_RSA_WITH_3DES_EDE_CBC_SHA",
    }
)
_PROFILE_NAME = {iana: name for name, iana in _OLD.items()}

# istiod hands meshConfig's names to Envoy unchecked, and one name that BoringSSL lacks takes a TLS listener down.
_ENVOY_CIPHERS = {name for name in _OLD if name not in _MODERN and not name.endswith("AES128-SHA256")}
_ENVOY_CURVES = {"P-224", "P-256", "P-384", "P-521", "X25519", "X25519Kyber768Draft00", "X25519MLKEM768"}

_CURVE_NAMES = {"secp256r1": "P-256", "secp384r1": "P-384"}
_GROUPS = ("X25519MLKEM768", "X25519", "secp256r1", "secp384r1")
_MINIMUMS = {"VersionTLS10": "1.0", "VersionTLS11": "1.1", "VersionTLS12": "1.2", "VersionTLS13": "1.3"}
_MESH_MINIMUMS = {"1.2": "TLSV1_2", "1.3": "TLSV1_3"}


class TlsProfileError(GatewrightError):
    """The cluster's TLS profile cannot be honoured."""


@dataclass(frozen=True)
class _Profile:
    minimum: str
    ciphers: tuple[str, ...]
    groups: tuple[str, ...] = _GROUPS


_BUILT_IN = {
    "Old": _Profile("1.0", tuple(_OLD)),
    "Intermediate": _Profile("1.2", tuple(_INTERMEDIATE)),
    "Modern": _Profile("1.3", tuple(_MODERN)),
}


def tls_values(apiserver_spec: Json, version: str, community: bool) -> Json:
    """Values for the profile in an APIServer's spec; empty unless the cluster asks all components to adhere to it."""
    asked = apiserver_spec.get("tlsSecurityProfile")
    if asked is None or apiserver_spec.get("tlsAdherence") in (None, "", "LegacyAdheringComponentsOnly"):
        return {}
    profile = _profile(asked)
    if not profile.ciphers:
        return {}
    arguments = ["--tls-cipher-suites=" + ",".join(_OLD[name] for name in profile.ciphers)]
    if profile.minimum in _MESH_MINIMUMS and minor(version) >= ((1, 30) if community else (1, 29)):
        arguments.append(f"--tls-min-version={profile.minimum}")
    defaults = _mesh_settings(profile, community)
    if profile.groups:  # istiod refuses curves under meshMTLS
        defaults["ecdhCurves"] = _curves(profile.groups, community)
    return {
        "meshConfig": {"tlsDefaults": defaults, "meshMTLS": _mesh_settings(profile, community)},
        "pilot": {"extraContainerArgs": arguments},
    }


def _profile(asked: Any) -> _Profile:
    if not isinstance(asked, dict):
        raise TlsProfileError("the TLS profile is not an object", _REMEDY)
    if asked.get("type") != "Custom":
        return _BUILT_IN.get(str(asked.get("type")), _BUILT_IN["Intermediate"])
    custom = asked.get("custom")
    if not isinstance(custom, dict):
        raise TlsProfileError("the TLS profile has type Custom but no `custom` block", _REMEDY)
    minimum = str(custom.get("minTLSVersion") or "VersionTLS12")
    if minimum not in _MINIMUMS:
        raise TlsProfileError(f"the TLS profile has the unknown minTLSVersion {minimum[:40]!r}", _REMEDY)
    ciphers = dict.fromkeys(_PROFILE_NAME.get(name, name) for name in _names(custom, "ciphers"))
    return _Profile(_MINIMUMS[minimum], tuple(name for name in ciphers if name in _OLD), _names(custom, "groups"))


def _names(custom: Json, key: str) -> tuple[str, ...]:
    names = custom.get(key) or []
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise TlsProfileError(f"the TLS profile's `{key}` is not a list of names", _REMEDY)
    return tuple(dict.fromkeys(names))


def _mesh_settings(profile: _Profile, community: bool) -> Json:
    if community:
        ciphers = [name for name in profile.ciphers if name in _ENVOY_CIPHERS]
    else:
        ciphers = [_OLD[name] for name in profile.ciphers]
    # With no list Envoy would use its own ciphers for TLS 1.2, which the profile does not allow.
    if profile.minimum == "1.3" or (not ciphers and any(name in _MODERN for name in profile.ciphers)):
        return {"minProtocolVersion": _MESH_MINIMUMS["1.3"]}
    if not ciphers:
        raise TlsProfileError("community Istio's proxy supports none of the TLS profile's ciphers", _REMEDY)
    if profile.minimum not in _MESH_MINIMUMS:
        return {"cipherSuites": ciphers}
    return {"minProtocolVersion": _MESH_MINIMUMS[profile.minimum], "cipherSuites": ciphers}


def _curves(groups: tuple[str, ...], community: bool) -> list[str]:
    curves = [_CURVE_NAMES.get(group, group) for group in groups]
    if not community:
        return curves
    curves = ["P-521" if curve == "secp521r1" else curve for curve in curves]
    if supported := [curve for curve in curves if curve in _ENVOY_CURVES]:
        return supported
    raise TlsProfileError("community Istio's proxy supports none of the TLS profile's groups", _REMEDY)
