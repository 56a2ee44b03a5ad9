"""The console service: a read-only page and API. Every replica can answer for every cluster."""

from collections.abc import Awaitable, Callable, Sequence

from fastapi import FastAPI

from gatewright.console.api import mount_api
from gatewright.console.auth import Auth
from gatewright.console.middleware import AuthMiddleware
from gatewright.console.page_files import mount_page
from gatewright.console.state import SHOWN
from gatewright.console.views import Views
from gatewright.model.messages.snapshot import Delta
from gatewright.model.registry.kind import GROUPS
from gatewright.model.settings import Settings
from gatewright.runtime.mirror import Cause
from gatewright.runtime.service import Service


class Console(Service):
    """It is ready as soon as the bus is, because people come here to look when a watcher fails."""

    name = "console"
    leads = False
    kinds = SHOWN
    markers = GROUPS

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._views = Views(self.bus, self.mirror, settings)

    def on_change(self, cluster: str, deltas: Sequence[Delta], cause: Cause) -> None:
        self._views.state.announce()

    def on_leave(self, cluster: str) -> None:
        self._views.state.reports.forget(cluster)

    def problem(self) -> str:
        return self.bus_problem()

    def background(self) -> list[Callable[[], Awaitable[object]]]:
        return [self._views.state.run]

    def mount(self, app: FastAPI) -> None:
        auth = Auth(self.management)
        app.add_middleware(AuthMiddleware, auth)
        mount_api(app, self._views, auth)
        mount_page(app)
