"""The history on a real NATS server: what is kept, and how what is lost shows."""

import asyncio
import contextlib
import time
from types import SimpleNamespace

import orjson
import pytest

from gatewright.bus import history, subjects
from gatewright.bus.bus import Bus
from gatewright.console.history import HistoryQuery, read_history
from gatewright.installer.journal import Journal
from gatewright.installer.outcome import Problem
from gatewright.model.objects import timestamp
from gatewright.model.settings import Settings
from gatewright.model.tasks import stop
from gatewright.runtime.mirror import Cause
from tests.rig import GATEWAY_API, TIMEOUT
from tests.rig.console import write_history

CAUSE = Cause("a test")


def served(*conditions, since=0):
    """What the journal reads of a cluster: one class, with those conditions."""
    status = {"conditions": [{"type": each, "lastTransitionTime": timestamp(since)} for each in conditions]}
    metadata = {"name": "ours", "uid": "1"}
    return SimpleNamespace(
        classes=[{"apiVersion": GATEWAY_API, "kind": "GatewayClass", "metadata": metadata, "status": status}]
    )


@contextlib.asynccontextmanager
async def installer(bus, **settings):
    """A process's bus, and a function that gives a cluster's running journal."""
    client = Bus(Settings(nats_url=bus.url, **settings), "installer", owns_streams=True)
    tasks = [asyncio.create_task(client.run())]

    def lead(cluster):
        journal = Journal(client, cluster)
        tasks.append(asyncio.create_task(journal.run()))
        return journal

    await client.next_link()
    try:
        yield client, lead
    finally:
        await stop(tasks)


def say(journal, messages, desired=None):
    for message in messages:
        journal.failed(Problem("Test", str(message)), desired or served(), CAUSE)


async def read(client, cluster, last=None, **query):
    """All pages, oldest first, once the entry `last` has come."""
    async with asyncio.timeout(TIMEOUT):
        while True:
            await client.next_link()
            items, cursor = [], ""
            while not items or cursor:
                page = await read_history(client, cluster, HistoryQuery(**{"limit": 700, "continue": cursor} | query))
                items, cursor = items + page.items, page.cursor
                if not items:
                    break
            if last is None or (items and last in items[0].message):
                return items[::-1]
            await asyncio.sleep(0.05 + len(items) / 2000)  # the writer shares this loop


def messages(items):
    return [item.message for item in items]


async def test_a_pass_of_many_steps_drops_no_entry(bus):
    async with installer(bus) as (client, lead):
        say(lead("a"), range(1500))
        assert messages(await read(client, "a", "1499")) == [str(number) for number in range(1500)]


async def test_a_noisy_cluster_loses_its_own_oldest_entries_and_no_other_clusters(bus):
    async with installer(bus, history_megabytes=1) as (client, lead):
        say(lead("quiet"), range(50))
        await read(client, "quiet", "49")
        say(lead("noisy"), [f"{number} {'x ' * 1000}" for number in range(900)] + ["last"])
        noisy = await read(client, "noisy", "last")

        assert messages(await read(client, "quiet")) == [str(number) for number in range(50)]
        gaps = [item for item in noisy if item.reason == "HistoryGap"]
        assert gaps == noisy[: len(gaps)] != [] and "outgrew its share of history_megabytes" in gaps[-1].message
        kept = [int(item.message.split()[0]) for item in noisy[len(gaps) : -1]]
        assert kept == list(range(900 - len(kept), 900)) and len(kept) > 250
        assert await read(client, "noisy", object="deploy/anything") == gaps


async def test_a_full_stream_of_the_release_opens_whole(bus):
    released = orjson.dumps(
        {
            "name": "GATEWRIGHT_HISTORY",
            "subjects": ["gatewright.history.>"],
            "storage": "file",
            "num_replicas": 1,
            "max_msgs_per_subject": -1,
            "max_age": 7 * 86400 * 10**9,
            "max_bytes": 1 << 20,
            "max_msg_size": 1 << 20,
            "duplicate_window": 120 * 10**9,
        }
    )
    bus.call(lambda connection: connection.request(f"$JS.API.STREAM.CREATE.{subjects.HISTORY}", released, 30))
    write_history(bus, [{"reason": "R", "message": f"{number} {'x ' * 1000}"} for number in range(500)], "a")
    stored = [each.json()["data"]["message"] for each in bus.messages(subjects.history("a"))]
    async with installer(bus, history_megabytes=1) as (client, lead):
        say(lead("a"), ["new"], served("ControllerReady"))
        assert messages(await read(client, "a", "new")) == [*stored, "new"]


async def test_a_wipe_under_a_running_installer_is_marked_and_what_waited_follows(bus):
    async with installer(bus) as (client, lead):
        journal = lead("a")
        say(journal, ["before"])
        await read(client, "a", "before")
        bus.wipe()
        say(journal, ["after"])
        await client.link.closed.wait()
        gap, after = await read(client, "a", "after")
        assert (gap.reason, gap.warning, after.message) == ("HistoryGap", True, "after")
        assert "are lost: NATS started with an empty store" in gap.message


@pytest.mark.parametrize(
    ("conditions", "age", "reasons"),
    [
        (["ControllerReady"], 60, ["HistoryGap", "Test", "Test"]),
        (["ControllerReady"], 0, ["Test", "Test"]),
        (["ControllerInstalled"], 60, ["Test", "Test"]),
    ],
    ids=["served before", "a new install", "a takeover from OpenShift's controller"],
)
async def test_a_new_installer_marks_an_empty_store_once_if_the_cluster_was_served(bus, conditions, age, reasons):
    for message in ("first", "second"):
        async with installer(bus) as (client, lead):
            say(lead("a"), [message], served(*conditions, since=time.time() - age))
            items = await read(client, "a", message)
    assert [item.reason for item in items] == reasons


async def test_entries_outlast_the_lease_that_an_outage_ends(bus):
    async with installer(bus) as (client, _):
        link = client.link
        bus.stop()
        await link.closed.wait()
        journal = Journal(client, "a")
        leading = asyncio.create_task(journal.run())
        say(journal, ["during"])
        await asyncio.sleep(0)
        await stop([leading])
        bus.start()
        assert messages(await read(client, "a", "during")) == ["during"]


async def test_entries_past_the_limit_of_waiting_ones_are_counted_in_their_place(bus, monkeypatch):
    monkeypatch.setattr(history, "MAX_WAITING_BYTES", 10_000)
    async with installer(bus) as (client, lead):
        journal = lead("a")
        say(journal, range(100))
        *kept, gap = await read(client, "a", "missing here")
        assert messages(kept) == [str(number) for number in range(len(kept))]
        assert gap.message.startswith(f"{100 - len(kept)} entries are missing here")
        say(journal, ["next"])
        await read(client, "a", "next")


async def test_an_entry_too_large_for_a_message_holds_up_no_other(bus):
    async with installer(bus) as (client, lead):
        journal = lead("a")
        journal.failed(Problem("Huge", "x"), served(), Cause("x" * 2**20))
        say(journal, ["next"])
        assert [item.reason for item in await read(client, "a", "next")] == ["HistoryGap", "Test"]


@pytest.mark.parametrize(
    ("sizes", "share"), [([], 0), ([10, 20], 20), ([10, 500], 90), ([10, 20, 300, 400], 35), ([90, 90], 50)]
)
def test_small_histories_leave_their_room_to_the_large(sizes, share):
    assert history.fair_share(sizes, 100) == share
