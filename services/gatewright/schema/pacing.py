"""When to scan a cluster's API again: once after a burst, soon while something lags, and rarely when idle."""

import asyncio
import time
from enum import Enum

from gatewright.model.tasks import wait_up_to

QUIET_SECONDS = 0.5
LONGEST_BURST_SECONDS = 15.0
# Many CRDs at once mean that something is being installed, and rendering OpenAPI would slow the API server for it.
_MANY_PROMPTS = 10
_QUIET_FACTOR_AFTER_MANY = 4


class Outcome(Enum):
    """How a scan ended. The value paces the next ones: the first pause, its growth, and its limit."""

    # Nothing announces a late OpenAPI document or an aggregated API's new one, so the scans never stop.
    CURRENT = (1.0, 2.0, 60.0)
    WAITING = (0.1, 1.2, 2.0)
    FAILED = (0.25, 2.0, 15.0)


class Pacing:
    def __init__(self) -> None:
        self._woken = asyncio.Event()
        self._prompted = False
        self._last_prompt = 0.0
        self._prompts = 0
        self._burst_start: float | None = None
        self._outcome: Outcome | None = None
        self._pause = 0.0

    def wake(self) -> None:
        """Scan now. Unlike a prompt, this does not prolong a burst."""
        self._woken.set()

    def prompt(self) -> None:
        """Notes that the API has changed. The next scan waits until such changes have stopped."""
        self._last_prompt = time.monotonic()
        self._burst_start = self._burst_start or self._last_prompt
        self._prompted, self._prompts = True, self._prompts + 1
        self.wake()

    @property
    def in_burst(self) -> bool:
        """Whether more changes are likely to follow. A burst that never ends is cut into pieces."""
        return self._prompted and not self._overdue()

    async def next_look(self, outcome: Outcome) -> None:
        first, growth, limit = outcome.value
        self._pause = min(self._pause * growth, limit) if outcome is self._outcome else first
        self._outcome = outcome
        if outcome is not Outcome.WAITING:
            self._burst_start = time.monotonic() if self._prompted else None
        if await wait_up_to(self._woken, self._pause):
            self._outcome = None
        while (rest := self._last_prompt + self._quiet() - time.monotonic()) > 0 and not self._overdue():
            await asyncio.sleep(rest)
        self._prompted, self._prompts = False, 0
        self._woken.clear()

    def _quiet(self) -> float:
        return QUIET_SECONDS * (_QUIET_FACTOR_AFTER_MANY if self._prompts >= _MANY_PROMPTS else 1)

    def _overdue(self) -> bool:
        return self._burst_start is not None and time.monotonic() - self._burst_start > LONGEST_BURST_SECONDS
