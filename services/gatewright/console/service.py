"""The console service: a read-only page and API. Every replica can answer for every cluster."""

from collections.abc import Awaitable, Callable

from fastapi import FastAPI

from gatewright.console.api import mount_api
from gatewright.console.door import Door
from gatewright.console.guard import Guard
from gatewright.console.page_files import mount_page
from gatewright.console.views import Views
from gatewright.model.settings import Settings
from gatewright.runtime.service import Service


class Console(Service):
    """It needs only the bus to be ready: when a watcher fails, this is where people come to look."""

    name = "console"
    leads = False

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._views = Views(self.bus, settings)

    def background(self) -> list[Callable[[], Awaitable[object]]]:
        return [self._views.picture.run]

    def mount(self, app: FastAPI) -> None:
        guard = Guard(self.management)
        app.add_middleware(Door, guard)
        mount_api(app, self._views, guard)
        mount_page(app)
