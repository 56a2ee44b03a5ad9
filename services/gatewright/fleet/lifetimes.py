"""When a kubeconfig's credentials end, and when to act. Pure."""

from base64 import urlsafe_b64decode
from contextlib import suppress
from dataclasses import dataclass

import orjson

from gatewright.model.objects import Json, Ref, dig

_DAY = 86400
_LONGEST_WARNING = 30 * _DAY
_SHORTEST_MARGIN = 15 * 60


@dataclass(frozen=True)
class Lifetime:
    what: str
    start: float
    end: float
    account: Ref | None = None  # for a service account's token, with the request that gives another like it
    request: Json | None = None

    @property
    def renew_at(self) -> float:
        return self.end - max((self.end - self.start) / 2, _SHORTEST_MARGIN)

    @property
    def warn_at(self) -> float:
        """Most issuers renew when half the life has passed, so the warning comes later than that."""
        return self.end - min((self.end - self.start) / 3, _LONGEST_WARNING)


def of_token(token: str) -> Lifetime | None:
    """None for a token that names no end. The claims are not verified, because they only tell when to act."""
    with suppress(AttributeError, IndexError, KeyError, TypeError, ValueError):
        claims = orjson.loads(urlsafe_b64decode(token.split(".")[1] + "=="))
        end = float(claims["exp"])
        start = float(claims.get("iat", end - _DAY))
        if not 0 <= start < end < 2**37:
            return None
        bound = claims.get("kubernetes.io") or {}
        if not (name := dig(bound, "serviceaccount", "name")):
            return Lifetime("token", start, end)
        # At least a day, so that an outage of Gatewright does not cost it the cluster.
        spec = {"audiences": claims["aud"], "expirationSeconds": int(max(end - start, _DAY))}
        if secret := bound.get("secret"):  # deleting that Secret must still revoke it
            spec["boundObjectRef"] = {"apiVersion": "v1", "kind": "Secret", **secret}
        account = Ref("v1", "ServiceAccount", str(bound["namespace"]), str(name))
        return Lifetime("token", start, end, account, {"spec": spec})
    return None


def of_certificate(pem: bytes) -> Lifetime | None:
    if not pem:
        return None
    from cryptography import x509  # several megabytes, which most fleets never need

    with suppress(ValueError):
        leaf = x509.load_pem_x509_certificate(pem)
        return Lifetime(
            "client certificate", leaf.not_valid_before_utc.timestamp(), leaf.not_valid_after_utc.timestamp()
        )
    return None
