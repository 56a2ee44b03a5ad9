"""What the user asks about: a host, a host and a path, or a URL."""

import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from gatewright.model.errors import GatewrightError
from gatewright.model.messages.health import TARGET_LIMIT

DEFAULT_PORTS = {"http": 80, "https": 443}

_SCHEMES = {"": "", "http": "http", "ws": "http", "https": "https", "wss": "https"}
_LABEL = r"[a-z0-9_]([-a-z0-9_]{0,61}[a-z0-9_])?"
_HOST = re.compile(rf"(?=.{{1,253}}$){_LABEL}(\.{_LABEL})*")
_FORMS = "Give a name such as shop.example.com, with a path if you like, or a URL."


class BadTarget(GatewrightError):
    pass


class Target(NamedTuple):
    host: str
    path: str = "/"
    scheme: str = ""  # empty means any
    port: int | None = None
    query: tuple[tuple[str, str], ...] = ()

    def url(self, scheme: str = "", port: int | None = None) -> str:
        scheme, port = scheme or self.scheme, port or self.port
        shown_port = f":{port}" if port not in (None, DEFAULT_PORTS.get(scheme)) else ""
        return f"{scheme}{'://' * bool(scheme)}{self.host}{shown_port}{self.path}"


def parse_target(text: str) -> Target:
    """No error repeats the text, since a pasted URL can hold a password or a token."""
    text = text.strip().removeprefix("\ufeff")
    if len(text) > TARGET_LIMIT:
        raise BadTarget(f"the address is over {TARGET_LIMIT} characters", _FORMS)
    if not text.isprintable() or " " in text:
        raise BadTarget("the address has a space or a control character", _FORMS)
    try:
        parts = urlsplit(text if re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", text) else f"//{text}")
        port, host = parts.port, (parts.hostname or "").removesuffix(".")
    except ValueError:
        raise BadTarget("the address has no valid host and port", _FORMS) from None
    if parts.scheme not in _SCHEMES:
        raise BadTarget("the URL is neither http nor https", _FORMS)
    if port == 0:
        raise BadTarget("the address has no valid host and port", _FORMS)
    if "*" in host:
        raise BadTarget("the host name is a wildcard", "Ask about one name that it covers.")
    if ":" in host or re.fullmatch(r"[0-9.]*[0-9]", host):
        raise BadTarget("the host is an IP address, and Gateways choose a route by name", _FORMS)
    with suppress(UnicodeError):
        host = host.encode("idna").decode()
    if not _HOST.fullmatch(host):
        raise BadTarget("the host is not a valid DNS name", _FORMS)
    scheme = _SCHEMES[parts.scheme]
    query = tuple(parse_qsl(parts.query, keep_blank_values=True))
    return Target(host, parts.path or "/", scheme, port or DEFAULT_PORTS.get(scheme), query)
