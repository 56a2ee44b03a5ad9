"""How a Gateway is, and why a host does or does not work, as commands, the bus and the API say it."""

from typing import Any, Literal

from pydantic import ConfigDict, Field, field_validator

from gatewright.model.conditions import Condition
from gatewright.model.fields import CamelModel
from gatewright.model.privacy.redact import redact

# The worst comes first.
State = Literal["Down", "Degraded", "Unknown", "Starting", "Ready"]
Verdict = Literal["Broken", "Unknown", "Ok"]

TARGET_LIMIT = 2048
WHY_SECONDS = 45  # for an answer to the console
_TEXT_LIMIT = 1000


class _Worded(CamelModel):
    model_config = ConfigDict(frozen=True)

    reason: str = ""
    message: str
    detail: str = Field("", description="What Kubernetes, istiod or the proxy said. It can change at each attempt.")
    remedy: str = ""

    @field_validator("reason", "message", "detail", "remedy")
    @classmethod
    def _safe(cls, text: str) -> str:
        text = redact(text)
        return text if len(text) <= _TEXT_LIMIT else text[: _TEXT_LIMIT - 3] + "..."


class Problem(_Worded):
    pass


class GatewayHealth(CamelModel):
    namespace: str
    name: str
    class_name: str
    state: State
    addresses: list[str]
    versions: list[str] = Field(description="Of the proxies. There are two during a rollout.")
    ready_pods: int
    wanted_pods: int
    restarts: int
    routes: int = Field(description="Those that name it or one of its ListenerSets.")
    broken_routes: int
    problems: list[Problem] = Field(description="The first five. The first matters most.")
    problem_count: int
    again_at: float | None = Field(None, exclude=True)  # when the same objects would be judged otherwise

    @property
    def place(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def is_broken(self) -> bool:
        return self.state in ("Down", "Degraded")


class GatewayQuery(CamelModel):
    name: str = Field("", max_length=320, description="A part of NAMESPACE/NAME.")
    problems: bool = Field(False, description="Only Gateways that are not ready.")
    limit: int = Field(500, ge=1, le=5000)
    cursor: str = Field("", alias="continue", pattern=r"^[0-9]{0,9}$")


class GatewayPage(CamelModel):
    cluster: str
    items: list[GatewayHealth] = Field(description="The worst first.")
    cursor: str = Field("", alias="continue")
    total: int = Field(description="Gateways that match the query, on all pages.")
    unknown: list[str] = Field(description="What could not be read, and why.")


class GatewaysReport(CamelModel):
    """A cluster's Gateways at a glance. Nothing in it grows with the cluster."""

    condition: Condition
    counts: dict[State, int]
    broken: list[GatewayHealth] = Field(description="The worst ten, each with its first problem.")


class Link(_Worded):
    """One step from a host name to its backend."""

    step: str
    verdict: Verdict
    manifests: list[dict[str, Any]] = Field([], description="The objects that the remedy asks you to apply.")


class Trail(CamelModel):
    """One way in: a port of a Gateway. It ends at its first broken link."""

    url: str
    gateway: str = ""
    links: list[Link]


class WhyQuery(CamelModel):
    target: str = Field(max_length=TARGET_LIMIT, description="HOST, HOST/PATH or a URL.")
    gateway: str = Field("", max_length=320, description="Only through this Gateway, as NAME or NAMESPACE/NAME.")


class Explanation(CamelModel):
    cluster: str
    verdict: Verdict = Field(description="Unknown when no link is broken, but one could not be checked.")
    summary: str
    trails: list[Trail]
    notes: list[Problem]
