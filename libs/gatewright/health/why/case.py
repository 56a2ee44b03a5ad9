"""One question in progress: what is asked, what has been read for it, and the words for a link."""

import asyncio
import shlex
import time
from collections.abc import Callable

from gatewright.health.judge import is_hidden
from gatewright.health.why.target import Target
from gatewright.kube.client import Kube
from gatewright.kube.errors import Forbidden, NotFound
from gatewright.model.messages.health import Link, Problem
from gatewright.model.names import Names
from gatewright.model.objects import Json, Ref, namespace_of
from gatewright.model.registry.health_kinds import MESH_CONFIG, discovery_selectors
from gatewright.model.registry.kinds import NAMESPACE
from gatewright.model.registry.route_kinds import GATEWAY_API

GRANT = Ref(f"{GATEWAY_API}/v1beta1", "ReferenceGrant", "", "")
_PAGE = 500


class Case:
    """Each object is read once, and never a Secret."""

    def __init__(self, kube: Kube, names: Names, target: Target) -> None:
        self.kube, self.names, self.target, self.now = kube, names, target, time.time()
        self.notes: dict[Problem, None] = {}
        self._objects: dict[Ref, Json | None] = {}
        self._lists: dict[tuple[Ref, str], list[Json]] = {}

    def note(self, reason: str, message: str, remedy: str = "", detail: str = "") -> None:
        """Notes something that is worth telling but breaks no link."""
        self.notes[Problem(reason=reason, message=message, remedy=remedy, detail=detail)] = None

    async def get(self, ref: Ref) -> Json | None:
        """Most kinds are read with a list request, so that the right to list them is enough."""
        if ref not in self._objects:
            # A reference may hold what no name can, and a field selector would read that as syntax.
            is_name = ref.name and all(char.isalnum() or char in "-." for char in ref.name + ref.namespace)
            read = self.kube.get if ref.kind in ("ConfigMap", "Namespace") else self._listed
            self._objects[ref] = await read(ref) if is_name else None
        return self._objects[ref]

    async def find(self, of: Ref, labels: str = "", keep: Callable[[Json], object] = bool) -> list[Json]:
        """Only what `keep` accepts stays in memory. Empty when the cluster lacks the kind."""
        if (of, labels) not in self._lists:
            found = self._lists[of, labels] = []
            try:
                async for page, _ in self.kube.pages(of, labels=labels, page_size=_PAGE):
                    found += filter(keep, page)
                    await asyncio.sleep(0)
            except NotFound:
                pass
            except Forbidden:
                del self._lists[of, labels]
                # Authorization comes before routing, so an absent kind can be forbidden too.
                if await self.kube.serves(of.api_version, (await self.kube.resource(of)).plural):
                    raise
        return self._lists.get((of, labels), [])

    async def is_hidden(self, namespace: str) -> bool:
        """Whether istiod's discoverySelectors leave out the namespace."""
        mesh = MESH_CONFIG.bind(self.names)
        try:
            selectors = discovery_selectors(await self.get(mesh.ref(mesh.name, mesh.namespace)))["discoverySelectors"]
            return bool(selectors) and is_hidden(await self.get(NAMESPACE.ref(namespace)), selectors)
        except Forbidden as error:
            self.note("Forbidden", f"Which namespaces istiod sees was not checked: {error.cause}.")
            return False

    async def _listed(self, ref: Ref) -> Json | None:
        return next(iter(await self.find(ref)), None)


def ok(step: str, message: str) -> Link:
    return Link(step=step, verdict="Ok", message=message)


def unknown(step: str, reason: str, message: str, remedy: str = "") -> Link:
    return Link(step=step, verdict="Unknown", reason=reason, message=message, remedy=remedy)


def broken(step: str, reason: str, message: str, remedy: str, *manifests: Json, detail: str = "") -> Link:
    words = {"reason": reason, "message": message, "remedy": remedy, "detail": detail}
    return Link(step=step, verdict="Broken", manifests=list(manifests), **words)


def broken_by(step: str, problem: Problem, subject: str = "") -> Link:
    message = f"{subject}: {problem.message}" if subject else problem.message
    return broken(step, problem.reason, message, problem.remedy, detail=problem.detail)


def kubectl(namespace: str, *words: str) -> str:
    return f"`{shlex.join(['kubectl', '-n', namespace, *words])}`"


def grant_for(source: Json, kind: str, namespace: str, name: str) -> Json:
    origin = {"group": GATEWAY_API, "kind": source["kind"], "namespace": namespace_of(source)}
    title = f"{name}-from-{namespace_of(source)}-{source['kind'].lower()}s"
    spec = {"from": [origin], "to": [{"group": "", "kind": kind, "name": name}]}
    return GRANT._replace(namespace=namespace, name=title).stub() | {"spec": spec}
