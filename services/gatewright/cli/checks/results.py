"""What a check is given, and what it answers."""

from dataclasses import dataclass
from typing import Literal

from gatewright.cli.clients.site import Address, Site
from gatewright.cli.preview.reading import Situation
from gatewright.installer.api import Desired
from gatewright.model.fields import CamelModel
from gatewright.model.istio.versions import ALIAS_TO_PULL, VersionError, minor

Status = Literal["pass", "warn", "fail", "skip"]


class Result(CamelModel):
    check: str = ""
    status: Status
    message: str
    remedy: str = ""


class Report(CamelModel):
    cluster: str
    settings: str  # where they come from
    notes: list[str]
    items: list[Result]


@dataclass(frozen=True)
class Scene:
    site: Site
    address: Address
    kubernetes: str
    situation: Situation | None  # None when the installer's inputs cannot be read
    desired: Desired | None

    @property
    def mode(self) -> str:
        return self.desired.mode if self.desired else self.site.settings.mode or "helm"

    @property
    def version(self) -> str:
        return self.desired.version if self.desired else self.site.settings.istio_version or ALIAS_TO_PULL

    @property
    def istio_minor(self) -> tuple[int, int] | None:
        try:
            return minor(self.version)
        except VersionError:
            return None


def passed(message: str) -> Result:
    return Result(status="pass", message=message)


def skipped(message: str) -> Result:
    return Result(status="skip", message=message)


def warned(message: str, remedy: str) -> Result:
    return Result(status="warn", message=message, remedy=remedy)


def failed(message: str, remedy: str) -> Result:
    return Result(status="fail", message=message, remedy=remedy)
