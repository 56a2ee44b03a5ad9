"""Leases on a real NATS server: never two holders, and never none for long."""

import asyncio
import contextlib
import itertools
import time
from collections import Counter

import pytest

from gatewright.bus.bus import Bus
from gatewright.bus.errors import LeaseLost, NoAnswer
from gatewright.bus.leases import Leases
from gatewright.model.messages.reports import Member
from gatewright.model.settings import Settings
from gatewright.model.tasks import stop
from tests.rig import TIMEOUT
from tests.rig.proxy import Proxy

FOR_EVER = 500  # a term that no test outlasts, so that only a lease that is given up can move
_services = (f"service-{number}" for number in itertools.count())


class Replica:
    def __init__(self, url, service, term, clusters):
        self.bus = Bus(Settings(nats_url=url), service, owns_streams=True)
        self.leases = Leases(self.bus, term, lambda: Member(service=service, identity=""))
        self.plumbing = [asyncio.create_task(work) for work in (self.bus.run(), self.leases.run())]
        self.work = [asyncio.create_task(self._attend(cluster)) for cluster in clusters]

    async def _attend(self, cluster):
        while True:
            async with self.leases.hold(cluster) as lease:
                await lease.lost.wait()

    @property
    def writable(self):
        return {cluster for cluster, lease in self.leases.held.items() if lease.valid}

    async def crash(self):
        await stop([*self.plumbing, *self.work])

    async def resign(self):
        await stop([*self.work, self.plumbing[1]])
        await self.leases.resign()


@pytest.fixture
async def start(module_bus):
    """Starts replicas of one service. Whenever the event loop turns, no two may write for the same cluster."""
    service, replicas = next(_services), []

    def one(term=2, clusters=("a",), url=module_bus.url):
        replicas.append(Replica(url, service, term, clusters))
        return replicas[-1]

    async def referee():
        while True:
            for first, second in itertools.combinations(replicas, 2):
                assert not first.writable & second.writable
            await asyncio.sleep(0.002)

    watching = asyncio.create_task(referee())
    yield one
    watching.cancel()
    for replica in replicas:
        await replica.crash()
    with contextlib.suppress(asyncio.CancelledError):
        await watching


async def until(predicate):
    async with asyncio.timeout(TIMEOUT):
        while not (value := predicate()):
            await asyncio.sleep(0.01)
    return value


async def test_one_of_many_leads_and_a_resignation_hands_over_without_waiting_for_the_term(start):
    replicas = [start(FOR_EVER) for _ in range(4)]
    while replicas:
        [leader] = await until(lambda: [each for each in replicas if each.writable])
        replicas.remove(leader)
        await until(lambda: all(each.leases.led_by_another("a") for each in replicas))
        await leader.resign()


async def test_a_crashed_holder_is_replaced(start):
    first = start()
    await until(lambda: first.writable)
    second = start()
    await until(lambda: second.leases.synced)
    await first.crash()
    await until(lambda: second.writable)


async def test_a_holder_that_is_cut_off_unawares_stops_before_another_starts(start, module_bus):
    with Proxy(module_bus.port) as proxy:
        first = start(url=f"nats://127.0.0.1:{proxy.port}")
        lease = await until(lambda: first.leases.held.get("a"))
        proxy.silence(new_too=True)
        second = start(FOR_EVER)
        await until(lambda: second.writable)
        with pytest.raises(LeaseLost):
            lease.check()

        proxy.up()
        proxy.cut()
        await until(lambda: first.leases.led_by_another("a"))
        assert lease.lost.is_set()
        await second.resign()
        await until(lambda: first.writable)


async def test_a_short_break_suspends_a_lease_and_does_not_end_it(start, module_bus):
    holder = start(FOR_EVER)
    lease = await until(lambda: holder.leases.held.get("a"))
    await asyncio.to_thread(module_bus.stop)
    await until(lambda: not lease.valid)
    await asyncio.to_thread(module_bus.start)
    await until(lambda: lease.valid)


async def test_a_stall_past_the_term_suspends_a_lease_that_nobody_took_over(start):
    holder = start(1)
    lease = await until(lambda: holder.writable and holder.leases.held["a"])
    time.sleep(1.1)  # stalls the event loop, as a lack of processor time does
    with pytest.raises(LeaseLost):
        lease.check()
    async with asyncio.timeout(TIMEOUT):
        await lease.resumed()
    assert holder.leases.held["a"] is lease


async def test_a_renewal_whose_answer_was_lost_is_not_taken_for_a_takeover(start):
    holder = start(1)
    lease = await until(lambda: holder.writable and holder.leases.held["a"])
    members, late = holder.leases._members, []
    swap, hear = members.swap, members.hear

    async def unanswered(*arguments):
        members.swap, members.hear = outrun, late.append
        await swap(*arguments)
        raise NoAnswer("no answer in time")

    async def outrun(*arguments):
        results.append(await swap(*arguments))
        return results[-1]

    results, members.swap = [], unanswered
    await until(lambda: len(results) > 1 and late)
    assert results[0] is None
    members.hear = hear
    for stored in late:
        hear(stored)
    await until(lambda: results[-1])
    assert not lease.lost.is_set()


async def test_after_a_wipe_a_holder_that_returns_late_does_not_write_beside_a_newcomer(start, module_bus):
    with Proxy(module_bus.port) as proxy:
        old = start(FOR_EVER, url=f"nats://127.0.0.1:{proxy.port}")
        lease = await until(lambda: old.leases.held.get("a"))
        proxy.down()
        await asyncio.to_thread(module_bus.wipe)
        new = start(FOR_EVER)
        await until(lambda: new.writable)
        proxy.up()
        await until(lease.lost.is_set)
        assert new.writable


async def test_after_a_wipe_a_standby_waits_for_the_holder_that_has_not_noticed(start, module_bus):
    with Proxy(module_bus.port) as proxy:
        holder = start(3, url=f"nats://127.0.0.1:{proxy.port}")
        await until(lambda: holder.writable)
        standby = start(3)
        await until(lambda: standby.leases.led_by_another("a") or standby.writable)
        proxy.silence(new_too=True)
        await asyncio.to_thread(module_bus.wipe)
        await until(lambda: standby.writable)


async def test_clusters_are_shared_out_but_not_while_work_is_under_way(start):
    clusters = [f"edge.{number}" for number in range(6)]
    first = start(clusters=clusters, term=6)
    await until(lambda: len(first.writable) == 6)
    busy = first.leases.held[clusters[-1]]
    with busy.working():
        second = start(clusters=clusters, term=6)
        await until(lambda: len(first.writable) == len(second.writable) == 3)
        assert not busy.lost.is_set()


@pytest.mark.slow
async def test_each_cluster_has_one_standby_which_takes_over_from_a_crashed_holder(start):
    clusters = {f"edge.{number}" for number in range(12)}
    replicas = [start(clusters=clusters, term=6) for _ in range(3)]

    def shares():
        settled = all(len(each.writable) == 4 and each.leases.share() is not None for each in replicas)
        readers = Counter(cluster for each in replicas for cluster in each.leases.share() or ())
        return settled and readers == dict.fromkeys(clusters, 2) and [each.leases.share() for each in replicas]

    _, *read = await until(shares)
    orphans = dict.fromkeys(replicas[0].writable)
    await replicas[0].crash()

    def all_taken():
        for number, each in enumerate(replicas[1:]):
            orphans.update({cluster: number for cluster in each.writable if orphans.get(cluster, 0) is None})
        return None not in orphans.values()

    await until(all_taken)
    assert all(cluster in read[heir] for cluster, heir in orphans.items())
    assert [each.leases.share() for each in replicas[1:]] == [None, None]
