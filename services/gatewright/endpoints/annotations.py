"""external-dns's annotations: which ones exist, and what a DNS provider is told by them."""

from collections.abc import Iterator, Mapping

from gatewright.model.messages.endpoints import ANNOTATION_PREFIXES

_READ = frozenset(
    {
        *("hostname", "internal-hostname", "ingress-hostname-source", "gateway-hostname-source", "controller"),
        *("target", "access", "endpoints-type", "ingress", "ttl", "set-identifier", "alias"),
    }
)
_PROVIDERS = ("aws", "scw", "webhook", "coredns")
_CLOUDFLARE = {f"cloudflare-{each}" for each in ("proxied", "custom-hostname", "region-key", "record-comment", "tags")}


def provider_specific(annotations: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    """Returns the settings for the DNS provider, under the names that external-dns gives them."""
    found = {name: annotations[key] for key, short in _in_force(annotations) if (name := _property(key, short))}
    if any(short == "alias" and annotations[key] == "true" for key, short in _in_force(annotations)):
        found["alias"] = "true"
    return tuple(sorted(found.items()))


def unread(annotations: Mapping[str, str]) -> list[str]:
    return sorted(key for key, short in _in_force(annotations) if short not in _READ and not _property(key, short))


def _in_force(annotations: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yields each key with its part after the prefix. If it is set under both prefixes, the newer prefix wins."""
    newer = ANNOTATION_PREFIXES[0]
    for key in annotations:
        short = key.partition("/")[2]
        if key.startswith(newer) or (key.startswith(ANNOTATION_PREFIXES) and newer + short not in annotations):
            yield key, short


def _property(key: str, short: str) -> str:
    provider, dash, rest = short.partition("-")
    if (dash and provider in _PROVIDERS) or short == "azure-tags":
        return f"{provider}/{rest}"
    return key if short in _CLOUDFLARE else ""
