"""Carries the history to NATS servers that start on another store. In between, it waits in Secrets."""

import asyncio
import secrets
import tempfile
import time
import zlib
from base64 import b64encode
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

import orjson
from pydantic import SecretStr

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.errors import NO_SUCH_STREAM, BusError, Refused
from gatewright.bus.history import EMPTY_STORE
from gatewright.bus.reader import PLACED_AT, Stored
from gatewright.cli.hooks.credentials import data_of
from gatewright.cli.hooks.release import BundledBus, Release
from gatewright.kube.client import Kube
from gatewright.model.errors import GatewrightError
from gatewright.model.messages.reports import HistoryEntry
from gatewright.model.names import OWN_PREFIX
from gatewright.model.objects import Json, Ref, annotations_of, dig, list_at, uid_of
from gatewright.model.settings import Settings
from gatewright.model.tasks import for_each

T = TypeVar("T")

_STORE = OWN_PREFIX + "store"
_HISTORY_OF = OWN_PREFIX + "history-of"
_SECRET_BYTES = 900 << 10
_BATCH = 5000
_SAVE_SECONDS = 30
_RESTORE_SECONDS = 200


class _Entry(NamedTuple):
    subject: str
    placed_at: float
    body: bytes


class Transfer:
    def __init__(self, kube: Kube, release: Release, bus: BundledBus, settings: Settings) -> None:
        self._kube, self._release, self._bus, self._settings = kube, release, bus, settings
        self._servers = release.ref("StatefulSet", release.nats, "apps/v1")

    async def make_way(self) -> None:
        """Saves the history and stops the servers, unless the next ones have the same store.

        A StatefulSet's volumes cannot be changed, and a single server's data is of no use to a cluster.
        """
        live = await self._kube.get(self._servers)
        if live is None or _store_of(live) == self._bus.store:
            return
        login = await self._login(live, "console") if dig(live, "status", "readyReplicas") else None
        if login is None:
            print("NATS is not running, or its credentials are gone, so the history cannot be saved.")
        else:
            try:
                stored = await self._connected(login, _read, _SAVE_SECONDS)
            except BusError as error:
                raise GatewrightError(
                    f"NATS is to get a new store, and the history cannot be saved first: {error.cause}",
                    f"Try again or, to go on without the history, delete {self._servers}.",
                ) from None
            await self._save([_Entry(each.subject, each.placed_at, each.body) for each in stored])
            print(f"Saved {len(stored)} entries of the history.")
        await self._kube.delete(self._servers, uid=uid_of(live))
        await self._release.wait_until_gone(self._kube, "in (nats)")

    async def restore(self) -> None:
        labels = f"{_HISTORY_OF}={self._release.nats}"
        if not (saved := await self._kube.list_all(self._release.ref("Secret"), labels=labels)):
            return
        oldest = time.time() - self._settings.history_days * 86400
        entries = {each.body: each for secret in saved for each in _unpack(secret) if each.placed_at > oldest}
        try:
            login = await self._login(await self._kube.get(self._servers), "installer")
            if login is None:
                raise BusError(f"{self._servers} or its credentials are missing")
            await self._connected(login, lambda bus: _write(bus, entries), _RESTORE_SECONDS, with_streams=True)
        except BusError as error:
            raise GatewrightError(
                f"cannot put the history back: {error.cause}",
                "See why the NATS pods are not ready, and upgrade again. The history stays saved until then.",
            ) from None
        for secret in saved:
            await self._kube.delete(Ref.of(secret), uid=uid_of(secret))
        print(f"Put {len(entries)} entries of the history back.")

    async def _save(self, entries: list[_Entry]) -> None:
        for start in range(0, len(entries) or 1, _BATCH):
            for packed in _pack(entries[start : start + _BATCH]):
                ref = self._release.ref("Secret", f"{self._release.nats}-history-{secrets.token_hex(5)}")
                secret = ref.stub(labels={_HISTORY_OF: self._release.nats})
                await self._kube.create(secret | {"data": {"entries": b64encode(packed).decode()}})

    async def _login(self, servers: Json | None, user: str) -> tuple[str, bytes, bytes] | None:
        """The user, password and CA of those very servers, which the new values may no longer name."""
        pod = dig(servers, "spec", "template", "spec")
        variables = [each for container in list_at(pod, "containers") for each in list_at(container, "env")]
        sources = [dig(each, "valueFrom", "secretKeyRef", default={}) for each in variables]
        source = next((each for each in sources if each.get("key") in (user, "all")), None)
        if source is None:
            return None
        password = (await self._data(source["name"])).get(source["key"])
        tls = next((each["secret"]["secretName"] for each in list_at(pod, "volumes") if each["name"] == "tls"), "")
        authority = (await self._data(tls)).get("ca.crt") if tls else b""
        return None if password is None or authority is None else (source["key"], password, authority)

    async def _data(self, secret: str) -> dict[str, bytes]:
        return data_of(await self._kube.get(self._release.ref("Secret", secret)))

    async def _connected(
        self,
        login: tuple[str, bytes, bytes],
        work: Callable[[Bus], Awaitable[T]],
        seconds: float,
        *,
        with_streams: bool = False,
    ) -> T:
        user, password, authority = login
        deadline = time.monotonic() + seconds
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(authority)
            access = {
                "nats_url": f"{'tls' if authority else 'nats'}://{self._bus.address}",
                "nats_user": user,
                "nats_password": SecretStr(password.decode()),
                "nats_ca_file": Path(file.name) if authority else None,
            }
            settings = self._settings.model_copy(update=access)
            while True:
                try:
                    async with Bus(settings, "hook", owns_streams=with_streams).once(with_streams=with_streams) as bus:
                        return await work(bus)
                except BusError:
                    if time.monotonic() > deadline:
                        raise
                await asyncio.sleep(1)


def _store_of(servers: Json) -> str:
    """Servers without the annotation keep their data at the top of their volume, as a single one does."""
    single_on_a_volume = dig(servers, "spec", "volumeClaimTemplates") and dig(servers, "spec", "replicas") == 1
    return annotations_of(servers).get(_STORE, "volume-1" if single_on_a_volume else "")


async def _read(bus: Bus) -> list[Stored]:
    stored: list[Stored] = []
    try:
        await bus.replay(subjects.HISTORY, subjects.history(), stored.append)
    except Refused as error:
        if error.code != NO_SUCH_STREAM:
            raise
    return stored


async def _write(bus: Bus, entries: dict[bytes, _Entry]) -> None:
    async def put(entry: _Entry) -> None:
        await bus.store_encoded(entry.subject, entry.body, {PLACED_AT: repr(entry.placed_at)})

    present = {each.body for each in await _read(bus)}
    await for_each(sorted((each for each in entries.values() if each.body not in present), key=lambda e: e[1]), put)
    # The installer may have found the store empty meanwhile, and marked a gap that is now filled.
    for each in await _read(bus):
        envelope = None if each.body in entries else bus.decode(each.subject, each.body, HistoryEntry)
        if envelope and envelope.cause == EMPTY_STORE:
            await bus.link.call(bus.link.js.delete_msg(subjects.HISTORY, each.sequence))


def _pack(entries: list[_Entry]) -> Iterator[bytes]:
    """Pieces that each fit in a Secret."""
    packed = zlib.compress(orjson.dumps([(subject, at, body.decode("latin-1")) for subject, at, body in entries]))
    if len(packed) <= _SECRET_BYTES:
        yield packed
    elif len(entries) > 1:  # one that is too large by itself is random bytes, and no entry
        half = len(entries) // 2
        yield from (*_pack(entries[:half]), *_pack(entries[half:]))


def _unpack(secret: Json) -> Iterator[_Entry]:
    for subject, at, text in orjson.loads(zlib.decompress(data_of(secret)["entries"])):
        yield _Entry(subject, at, text.encode("latin-1"))
