"""Renews the service account tokens in hosted kubeconfigs, and warns of any credential that is about to end."""

import asyncio
import math
import time
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import NoReturn

import structlog

from gatewright.bus.leases import Lease
from gatewright.fleet import lifetimes
from gatewright.fleet.enrolled import source_of
from gatewright.fleet.lifetimes import Lifetime
from gatewright.kube.access import Access
from gatewright.kube.client import Kube
from gatewright.kube.errors import AccessError, Conflict, KubeError, NotFound
from gatewright.model.conditions import Condition, condition, merge_conditions
from gatewright.model.objects import Json, Ref, dig, generation_of, name_of, resource_version_of, timestamp
from gatewright.model.registry.kinds import INSTALLATION, SOURCE_SECRET
from gatewright.model.settings import Settings
from gatewright.model.tasks import for_each, wait_up_to
from gatewright.runtime import metrics
from gatewright.runtime.cluster import Cluster, claimed_id, cluster_id
from gatewright.runtime.hosted import hosted_access, secret_key, secret_name

log = structlog.get_logger()

VALID = "CredentialsValid"
_END = metrics.Gauge("gatewright_credentials_end_seconds", "The Unix time at which a cluster's credentials end.")
_EXPIRING = metrics.Gauge("gatewright_credentials_expiring", "1 while a cluster's credentials need an admin.")
_RETRY_SECONDS = (5, 600)
_UNREAD_SECONDS = 60
_REST_SECONDS = 300  # after a renewal, since another writer of the Secret may put its own token back at once


@dataclass(frozen=True)
class _Finding:
    of: tuple[str, ...]  # the Secret and the cluster that were examined; if they change, the finding is void
    again_at: float = math.inf
    end: float = math.inf
    warning: Condition | None = None


class Credentials:
    def __init__(self, home: Cluster, lease: Lease, settings: Settings) -> None:
        self._home, self._lease, self._settings = home, lease, settings
        self._kube = home.kube.fenced(lease.check)
        self._found: dict[str, _Finding] = {}
        self._renewed: dict[str, dict[str, float]] = {}  # when each token was last replaced, by cluster and account
        self._due: set[str] = set()  # the clusters to look at in the next pass
        self._next_at = math.inf  # no finding needs another look before this time
        self._changed = asyncio.Event()

    def note(self, clusters: Iterable[str]) -> None:
        """Tells it that the Installation or the kubeconfig Secret of these clusters has changed."""
        self._due.update(clusters)
        self._changed.set()

    async def run(self) -> NoReturn:
        # A run that has failed may have left some clusters out, so each run starts with all of them.
        self.note([*self._found, *(name for _, name in self._home.management.objects(INSTALLATION))])
        with _END.reading(self._ends), _EXPIRING.reading(self._warnings):
            while True:
                self._changed.clear()
                if not self._home.waiting_for(INSTALLATION, SOURCE_SECRET):
                    await for_each(self._take_due(), self._attend)
                await wait_up_to(self._changed, max(1, min(self._next_at - time.time(), _RETRY_SECONDS[1])))
                await asyncio.sleep(0.5)  # a burst of changes becomes one pass

    def _take_due(self) -> list[str]:
        due, self._due, now = self._due, set(), time.time()
        if self._next_at <= now:
            due |= {name for name, each in self._found.items() if each.again_at <= now}
            self._next_at = min((e.again_at for e in self._found.values() if e.again_at > now), default=math.inf)
        return sorted(due)

    async def _attend(self, name: str) -> None:
        installation = self._home.management.get(INSTALLATION, name)
        if not (installation and secret_name(installation)):
            self._found.pop(name, None)
            self._renewed.pop(name, None)
            return
        ref = self._secret_ref(installation)
        version = resource_version_of(self._home.management.get(SOURCE_SECRET, ref.name, ref.namespace))
        of = (ref.name, secret_key(installation), version, claimed_id(installation))
        if name not in self._found or self._found[name].of != of or self._found[name].again_at <= time.time():
            self._found[name] = await self._examine(installation, _Finding(of))
        self._next_at = min(self._next_at, self._found[name].again_at)
        stored = dig(installation, "status", "conditions", default=[])
        wanted = list(filter(None, [self._found[name].warning]))
        now, generation = timestamp(time.time()), generation_of(installation)
        if (merged := merge_conditions(stored, wanted, generation=generation, now=now, dropped=[VALID])) != stored:
            precondition = {"resourceVersion": resource_version_of(installation)}
            with suppress(Conflict, NotFound):  # the newer Installation is on its way, and starts another pass
                changes = {"metadata": precondition, "status": {"conditions": merged}}
                await self._kube.patch(Ref.of(installation), changes, subresource="status")

    async def _examine(self, installation: Json, found: _Finding) -> _Finding:
        try:
            both = [await hosted_access(self._kube, self._settings, installation, read_only=r) for r in (False, True)]
        except AccessError:  # the installer reports it
            return replace(found, again_at=time.time() + _UNREAD_SECONDS)
        # Credentials from a command are left out, because the command runs again whenever they end.
        for access in (each for each in dict.fromkeys(both) if each.lifetime == math.inf):
            for life in filter(None, (lifetimes.of_token(access.token), lifetimes.of_certificate(access.certificate))):
                again_at, warning = await self._keep(installation, access, life)
                again_at, end = min(found.again_at, again_at), min(found.end, life.end)
                found = replace(found, again_at=again_at, end=end, warning=found.warning or warning)
        return found

    async def _keep(self, installation: Json, access: Access, life: Lifetime) -> tuple[float, Condition | None]:
        """Renews the credential if that is due. Returns when to look again, and what to tell the admin."""
        now, ref = time.time(), self._secret_ref(installation)
        what = f"The {life.what} in Secret {ref.namespace}/{ref.name}"
        source = source_of(installation)  # Cluster API's Secret would overwrite a token that we renewed
        remedy = (
            f"Renew the kubeconfig of Cluster {source}." if source else "Replace it, or run `gatewright cluster add`."
        )
        if life.end <= now:
            return math.inf, condition(VALID, False, "Expired", f"{what} ended at {timestamp(life.end)}. {remedy}")
        ends = f"{what} ends at {timestamp(life.end)}."
        if source or not life.account:
            expiring = condition(VALID, False, "Expiring", f"{ends} {remedy}")
            return (life.warn_at, None) if now < life.warn_at else (life.end, expiring)
        if not claimed_id(installation):  # it is examined again as soon as the installer admits the cluster
            return life.end, None
        renewed = self._renewed.setdefault(name_of(installation), {})
        if now < (due := max(life.renew_at, renewed.get(life.account.name, 0) + _REST_SECONDS)):
            return max(due, now + _RETRY_SECONDS[0]), None
        try:
            await self._renew(installation, access, life.account, life.request or {})
        except KubeError as error:
            pause = max(_RETRY_SECONDS[0], min((life.end - now) / 60, _RETRY_SECONDS[1]))
            return now + pause, condition(VALID, False, "RenewalFailed", f"{ends} It cannot be renewed: {error}")
        renewed[life.account.name] = now
        return now + _REST_SECONDS, None

    async def _renew(self, installation: Json, access: Access, account: Ref, request: Json) -> None:
        """The new token is stored only once it has been seen to reach the same cluster."""
        ref, old = self._secret_ref(installation), access.token.encode()
        secret = await self._kube.read(await self._kube.path(ref))
        texts = {key: b64decode(value) for key, value in dig(secret, "data", default={}).items()}
        if not any(old in text for text in texts.values()):
            raise AccessError("the token does not stand in the Secret as plain text", "Save the kubeconfig as UTF-8.")
        async with self._enter(installation, access) as kube:
            answer = await kube.fenced(self._lease.check).send("POST", await kube.path(account, "token"), request)
        token = str(answer["status"]["token"])
        async with self._enter(installation, replace(access, token=token)):
            data = {
                k: b64encode(text.replace(old, token.encode())).decode() for k, text in texts.items() if old in text
            }
        await self._kube.patch(ref, {"metadata": {"resourceVersion": resource_version_of(secret)}, "data": data})
        log.info("renewed a token", of=name_of(installation), until=answer["status"].get("expirationTimestamp"))

    @asynccontextmanager
    async def _enter(self, installation: Json, access: Access) -> AsyncIterator[Kube]:
        async def source() -> Access:
            return access

        async with Kube(source, self._kube.manager) as kube:
            if await cluster_id(kube) != claimed_id(installation):
                raise AccessError("the kubeconfig leads to another cluster than before")
            yield kube

    def _secret_ref(self, installation: Json) -> Ref:
        return SOURCE_SECRET.ref(secret_name(installation), self._settings.secrets_namespace)

    def _ends(self) -> list[metrics.Reading]:
        return [(each.end, {"cluster": name}) for name, each in self._found.items() if each.end < math.inf]

    def _warnings(self) -> list[metrics.Reading]:
        return [(int(bool(each.warning)), {"cluster": name}) for name, each in self._found.items()]
