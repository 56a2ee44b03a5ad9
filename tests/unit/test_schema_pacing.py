"""Bursts of changes become one look at the API, and an endless one cannot starve the file."""

import asyncio
from types import SimpleNamespace

import pytest

from gatewright.schema import pacing
from gatewright.schema.pacing import LONGEST_BURST_SECONDS, QUIET_SECONDS, Outcome, Pacing


@pytest.mark.parametrize(
    ("changes_until", "looks_at"),
    [(0, QUIET_SECONDS), (1, 1 + QUIET_SECONDS), (3, 3 + 4 * QUIET_SECONDS), (1e9, LONGEST_BURST_SECONDS)],
)
async def test_a_look_comes_when_a_burst_ends_or_has_lasted_too_long(monkeypatch, changes_until, looks_at):
    start = 100.0
    clock, paced = SimpleNamespace(now=start), Pacing()

    async def sleep(seconds):
        clock.now += min(seconds, 0.25)
        if clock.now - start <= changes_until:
            paced.prompt()

    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(pacing, "asyncio", SimpleNamespace(sleep=sleep, Event=asyncio.Event))
    paced.prompt()
    assert paced.in_burst
    await paced.next_look(Outcome.CURRENT)
    assert clock.now - start == pytest.approx(looks_at, abs=0.25)
    assert not paced.in_burst


async def test_asking_for_a_missing_file_does_not_hold_back_its_write():
    paced = Pacing()
    paced.wake()
    assert not paced.in_burst
