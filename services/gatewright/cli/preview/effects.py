"""Whether a plan's changes would restart or stop istiod and the gateways, and why."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from gatewright.cli.preview.diff import changed_paths
from gatewright.cli.preview.edits import Edit
from gatewright.cli.preview.shapes import Effect
from gatewright.installer.api import IMAGE_VALUES, MESH_VALUES, POD_VALUES, RESOURCE_VALUES, Desired, Inputs, overrides
from gatewright.model.formats.yamltext import YamlError, load_one
from gatewright.model.objects import Json, dig, is_deleting, labels_of, name_of, place_of, text_at
from gatewright.model.registry.kinds import GATEWAY
from gatewright.model.wording import listed

OWNING_RESOURCE_LABEL = "metadata.labels.install.operator.istio.io/owning-resource"

_CLASS_LABEL = "gateway.istio.io/defaults-for-class"
_ISTIOD_SIZE = ("values.pilot.autoscale", "values.pilot.replicaCount", "values.pilot.rollingMax")
_PATHS_SHOWN = 3
_ORDER = ("stop", "restart", "may-restart")


Subject = Literal["istiod", "gateways"]
Verb = Literal["stop", "restart", "may-restart"]


class _Cause(NamedTuple):
    subject: Subject
    effect: Verb
    text: str
    only_class: str = ""
    field: str = ""  # the value that changes, where a Gateway or its class can override it


def effects(edits: list[Edit], inputs: Inputs, desired: Desired) -> list[Effect]:
    classes = set(map(name_of, desired.classes))
    gateways = [each for each in inputs.objects(GATEWAY) if _class_of(each) in classes and not is_deleting(each)]
    causes = [cause for edit in edits for cause in _causes(edit, desired)]
    if not inputs.live.get(desired.names.istiod_ref):
        # Proxies outlive their istiod.
        gateways = [each for each in gateways if dig(each, "status", "addresses")]
        arrives = gateways and any(edit.ref in (desired.names.istiod_ref, desired.names.istio_ref) for edit in edits)
        causes = [_Cause("gateways", "may-restart", "a new istiod renders them again")] if arrives else []
    overlays, felt, told = _overlays(edits), dict[tuple[Subject, Verb], tuple[list[str], set[str]]](), set[str]()
    for cause in causes:
        for effect, name in _felt(cause, gateways, classes, overlays):
            texts, names = felt.setdefault((cause.subject, effect), ([], set()))
            texts += [cause.text] * (cause.text not in texts)
            names |= {name} - {""}
    found: list[Effect] = []
    for subject, effect in sorted(felt, key=lambda key: (key[0] != "istiod", _ORDER.index(key[1]))):
        texts, names = felt[subject, effect]
        if names - told or not any(earlier.subject == subject for earlier in found):
            found.append(Effect(subject=subject, effect=effect, causes=texts, gateways=sorted(names - told)))
        told |= names
    return found


def _felt(cause: _Cause, gateways: list[Json], classes: set[str], overlays: Json) -> Iterator[tuple[Verb, str]]:
    """The effect on each Gateway, with its name. An empty name stands for istiod, or for future Gateways."""
    reached = {
        name for name in classes if cause.only_class in ("", name) and not overrides(overlays.get(name), cause.field)
    }
    if cause.subject == "istiod" or (reached and not cause.only_class and not gateways):
        yield cause.effect, ""
        return
    for gateway in (each for each in gateways if _class_of(each) in reached):
        # Its own overlay and its annotations come last, and a plan does not read those.
        own = dig(gateway, "spec", "infrastructure") and (cause.only_class or cause.field)
        yield "may-restart" if own else cause.effect, place_of(gateway)


def _class_of(gateway: Json) -> str:
    return text_at(gateway, "spec", "gatewayClassName")


def _overlays(edits: list[Edit]) -> Json:
    """Each class's overlays, as the plan leaves them."""
    values = (dig(edit.after, "values") or dig(edit.after, "spec", "values") for edit in edits)
    return dict(dig(next(filter(None, values), {}), "gatewayClasses", default={}))


def _causes(edit: Edit, desired: Desired) -> Iterator[_Cause]:
    names = desired.names
    if edit.ref == names.istiod_ref:
        yield from _of_deployment(edit)
    elif edit.ref == names.istio_ref:
        yield from _of_istio_object(edit)
    elif edit.ref.kind == "ConfigMap" and edit.after:
        yield from _of_config_map(edit)
    elif edit.ref.kind == "InstallPlan":
        yield _Cause("istiod", "may-restart", "a new operator can bring other images")
        yield _Cause("gateways", "may-restart", "a new operator can bring other images")


def _of_deployment(edit: Edit) -> Iterator[_Cause]:
    paths = changed_paths(dig(edit.before, "spec", "template"), dig(edit.after, "spec", "template"))
    if edit.action == "delete":
        yield _Cause("istiod", "stop", "it is uninstalled; running gateways keep the last configuration they got")
    elif edit.action == "change" and paths == [OWNING_RESOURCE_LABEL]:
        why = "Istio's chart and the copy that made this release differ in one label on its pods; this happens once"
        yield _Cause("istiod", "restart", why)
    elif edit.action == "change" and paths:
        # Labels follow the version, so they say least.
        paths.sort(key=lambda path: path.startswith("metadata."))
        yield _Cause("istiod", "restart", f"its pod template changes in {listed(paths, _PATHS_SHOWN)}")


def _of_config_map(edit: Edit) -> Iterator[_Cause]:
    before, after = (dig(side, "data", default={}) for side in (edit.before, edit.after))
    if name := labels_of(edit.after).get(_CLASS_LABEL):
        pods = (dig(_parsed(side, "deployment"), "spec", "template") for side in (before, after))
        if paths := changed_paths(*pods):
            yield _Cause(
                "gateways", "restart", f"the pods of class {name} change in {listed(paths, _PATHS_SHOWN)}", name
            )
    elif edit.action != "change":
        return
    elif edit.ref.name.startswith("istio-sidecar-injector"):
        yield from _of_injector(before, after)
    elif "mesh" in after:
        for path in changed_paths(_parsed(before, "mesh"), _parsed(after, "mesh")):
            yield from _of_value(f"meshConfig.{path}", "the mesh's")


def _of_injector(before: Json, after: Json) -> Iterator[_Cause]:
    for path in changed_paths(_parsed(before, "values"), _parsed(after, "values")):
        yield from _of_value(path, "the injector's")
    if before.get("config") != after.get("config"):
        yield _Cause("gateways", "may-restart", "the injector's templates change")


def _of_value(path: str, whose: str) -> Iterator[_Cause]:
    text = f"{whose} {path.removeprefix('meshConfig.')} changes"
    if path.startswith((*IMAGE_VALUES, RESOURCE_VALUES, *POD_VALUES)):
        yield _Cause("gateways", "restart", text, field=path)
    elif path.startswith(MESH_VALUES):
        yield _Cause("gateways", "restart", text)
    elif not path.startswith("meshConfig.") and "PodDisruptionBudget" not in path:
        yield _Cause("gateways", "may-restart", text)


def _of_istio_object(edit: Edit) -> Iterator[_Cause]:
    if edit.action == "delete":
        yield _Cause("istiod", "stop", "the operator removes it; in a move to Helm it is then installed again")
        yield _Cause("gateways", "may-restart", "a new istiod renders them again, with its own images")
        return
    if edit.action == "create":
        for subject in ("istiod", "gateways"):
            yield _Cause(subject, "may-restart", "the operator takes the release over, with its own images")
        return
    for path in changed_paths(dig(edit.before, "spec"), dig(edit.after, "spec")):
        text = f"the Istio object changes in {path}"
        if path.startswith("values.gatewayClasses."):
            name, found, _ = path.removeprefix("values.gatewayClasses.").partition(".deployment.spec.template")
            yield from [_Cause("gateways", "restart", f"the pods of class {name} change", name)] * bool(found)
        elif path == "version":
            yield from (_Cause("istiod", "restart", text), _Cause("gateways", "restart", text, field="global.tag"))
        elif path.startswith("values.pilot."):
            yield from [_Cause("istiod", "restart", text)] * (not path.startswith(_ISTIOD_SIZE))
        elif "PodDisruptionBudget" not in path:
            yield from [_Cause("istiod", "may-restart", text)] * (not path.startswith("values.meshConfig."))
            yield from _of_value(path.removeprefix("values."), "the Istio object's")


def _parsed(data: dict[str, str], key: str) -> Any:
    """Text that is not YAML, as after a careless edit, is compared as text."""
    try:
        return load_one(data.get(key, ""))
    except YamlError:
        return {"(not valid YAML)": data[key]}
