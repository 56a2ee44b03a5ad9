"""Who may read the console: a connection from loopback, or a bearer token that Kubernetes accepts and authorizes."""

import asyncio
import hashlib
import re
import time
from typing import NamedTuple

import structlog
from starlette.requests import HTTPConnection

from gatewright.kube.client import Kube
from gatewright.kube.errors import KubeError
from gatewright.model.objects import Json, dig

log = structlog.get_logger()

# A resource, not our URL: every account may `get` the non-resource URLs under /api.
RIGHT = {"verb": "get", "group": "gatewright.dev", "resource": "installations", "subresource": "console"}
ALLOWED_SECONDS = 10
REFUSED_SECONDS = 2

# Not all of 127/8: a sidecar proxy delivers the outside world from 127.0.0.6.
_LOOPBACK = ("127.0.0.1", "::1", "::ffff:127.0.0.1")
# Any other name may be a web page's own, pointed at this machine to read it through the browser.
_LOOPBACK_HOST = re.compile(r"(localhost\.?|127(\.[0-9]{1,3}){3}|0\.0\.0\.0|\[::1?\])(:[0-9]{1,5})?", re.IGNORECASE)
_RELAYED = ("forwarded", "x-forwarded-for", "x-real-ip")
_BEARER = re.compile(r"bearer +([!-~]{1,16384})", re.IGNORECASE)
_REMEMBERED = 1024
_REVIEW_SECONDS = 10


class Refusal(NamedTuple):
    status: int
    error: str
    remedy: str


def is_local(request: HTTPConnection) -> bool:
    """Only a loopback peer address makes a request local. Headers can rule that out, but never grant it."""
    return (
        request.client is not None
        and request.client.host in _LOOPBACK
        and _LOOPBACK_HOST.fullmatch(request.headers.get("host", "localhost")) is not None
        and not any(header in request.headers for header in _RELAYED)
    )


class Auth:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._decisions: dict[bytes, tuple[float, Refusal | None]] = {}  # by the token's digest
        self._reviews = asyncio.Semaphore(4)

    async def refusal(self, request: HTTPConnection) -> Refusal | None:
        if is_local(request):
            return None
        bearer = _BEARER.fullmatch(request.headers.get("authorization", ""))
        if bearer is None:
            remedy = "Send a Kubernetes token in `Authorization: Bearer`, or use a port-forward to localhost."
            return Refusal(401, "this address needs a bearer token", remedy)
        try:
            async with asyncio.timeout(_REVIEW_SECONDS):
                return await self._decision(bearer[1])
        except (KubeError, TimeoutError) as error:
            log.warning("cannot review a token", error=str(error) or "no answer in time")
            return Refusal(503, "the token could not be checked with Kubernetes", "The console's log has the cause.")

    async def _decision(self, token: str) -> Refusal | None:
        key = hashlib.sha256(token.encode()).digest()
        if not self._knows(key):
            async with self._reviews:
                if not self._knows(key):
                    refusal = await self._review(token)
                    self._decisions.pop(key, None)
                    lasts = REFUSED_SECONDS if refusal else ALLOWED_SECONDS
                    self._decisions[key] = (time.monotonic() + lasts, refusal)
                    if len(self._decisions) > _REMEMBERED:
                        del self._decisions[next(iter(self._decisions))]
        return self._decisions[key][1]

    def _knows(self, key: bytes) -> bool:
        return key in self._decisions and time.monotonic() < self._decisions[key][0]

    async def _review(self, token: str) -> Refusal | None:
        login = await self._create("authentication.k8s.io/v1", "TokenReview", {"token": token})
        if login.get("authenticated") is not True:
            return Refusal(401, "Kubernetes does not accept this token", "Get a new one.")
        user = login.get("user", {})
        who = {
            "user": user.get("username", ""),
            **{key: user[key] for key in ("uid", "groups", "extra") if key in user},
        }
        access = await self._create(
            "authorization.k8s.io/v1", "SubjectAccessReview", who | {"resourceAttributes": RIGHT}
        )
        if access.get("allowed") is not True:
            remedy = "Grant it `get` on `installations/console` in the API group gatewright.dev."
            return Refusal(403, f"{who['user']} may not read the console", remedy)
        return None

    async def _create(self, api_version: str, kind: str, spec: Json) -> Json:
        body = {"apiVersion": api_version, "kind": kind, "spec": spec}
        status: Json = dig(await self._kube.send("POST", f"/apis/{api_version}/{kind.lower()}s", body), "status")
        return status or {}
