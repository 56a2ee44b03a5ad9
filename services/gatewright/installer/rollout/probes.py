"""Asks proxies in the background, so that one that does not answer delays no decision."""

import asyncio
import time
from collections import deque
from collections.abc import Mapping

from pydantic import TypeAdapter, ValidationError

from gatewright.health.envoy import read_served_set, read_validities
from gatewright.health.losses import items_of
from gatewright.installer.rollout.inputs import Reading
from gatewright.kube.client import Kube
from gatewright.kube.errors import KubeError
from gatewright.model.api.rollout import Item
from gatewright.model.objects import Json, place_of

_AT_ONCE = 8
_WINDOW_SECONDS = 60

_ITEMS = TypeAdapter(frozenset[Item])
_Counts = Mapping[str, tuple[int, int]]


class Probes:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._readings: dict[str, Reading] = {}
        self._history: dict[str, deque[tuple[float, _Counts]]] = {}
        self._asking: dict[str, asyncio.Task[None]] = {}  # each ends within its readings' time limits
        self._wanted: Mapping[str, tuple[Json, float]] = {}

    def ask(self, wanted: Mapping[str, tuple[Json, float]]) -> dict[str, Reading]:
        """Returns what is known so far, by the pod's uid."""
        self._wanted, forgotten = wanted, time.time() - _WINDOW_SECONDS
        for uid in [uid for uid, each in self._readings.items() if each.at < forgotten and uid not in wanted]:
            del self._readings[uid]
            self._history.pop(uid, None)
        self._start()
        return dict(self._readings)

    def _start(self) -> None:
        now = time.time()
        due = {
            uid: self._readings[uid].at + every if uid in self._readings else 0
            for uid, (_, every) in self._wanted.items()
            if uid not in self._asking
        }
        for uid in sorted((uid for uid in due if due[uid] <= now), key=due.__getitem__)[: _AT_ONCE - len(self._asking)]:
            self._asking[uid] = asyncio.create_task(self._read(uid, self._wanted[uid][0]))

    async def _read(self, uid: str, pod: Json) -> None:
        at = time.time()
        try:
            served = await read_served_set(self._kube, pod)
            certificates = await read_validities(self._kube, pod)
            items = _ITEMS.validate_python(items_of(served, certificates))
        except (KubeError, ValidationError) as error:  # a tenant chooses what runs there
            said = str(error) if isinstance(error, KubeError) else f"pod {place_of(pod)} does not answer as Envoy does"
            self._readings[uid] = Reading(at, error=said)
            return
        finally:
            del self._asking[uid]
        totals = {item.name: served.backends[item.name][1:] for item in items if item.kind == "backend"}
        history = self._history.setdefault(uid, deque())
        history.append((at, totals))
        while len(history) > 2 and history[0][0] < at - _WINDOW_SECONDS:
            history.popleft()
        began, then = history[0]
        recent = {name: _rise(then.get(name, counts), counts) for name, counts in totals.items()}
        lacking = len(certificates) < served.tls_chains
        self._readings[uid] = Reading(
            at, "", items, served.rejections, served.rejected_listeners, totals, recent, at - began, lacking
        )


def _rise(before: tuple[int, int], now: tuple[int, int]) -> tuple[int, int]:
    """An endpoint that leaves takes its counts with it, and then nothing is known."""
    successes, failures = now[0] - before[0], now[1] - before[1]
    return (successes, failures) if successes >= 0 and failures >= 0 else (0, 0)
