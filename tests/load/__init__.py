"""A load driver that never retries, and the backend that it expects. `docs/performance.md` describes them."""

from tests.load.backend import Backend
from tests.load.clients import Target
from tests.load.driver import MIX, Load, Stream

__all__ = ["MIX", "Backend", "Load", "Stream", "Target"]
