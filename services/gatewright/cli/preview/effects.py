"""Whether a plan's changes would restart or stop istiod and the gateways, and why."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from gatewright.cli.preview.diff import changed_paths
from gatewright.cli.preview.edits import Edit
from gatewright.cli.preview.shapes import Effect
from gatewright.cli.terminal import listed
from gatewright.installer.decide.choices import Choices
from gatewright.installer.decide.facts import Facts
from gatewright.model.kinds import GATEWAY
from gatewright.model.objects import dig, is_deleting, labels_of, name_of, namespace_of
from gatewright.model.yamltext import YamlError, load_one

OWNING_RESOURCE_LABEL = "metadata.labels.install.operator.istio.io/owning-resource"

_CLASS_LABEL = "gateway.istio.io/defaults-for-class"
# The injector's values that end up in every gateway's pod. Others may, depending on the template.
_IN_GATEWAY_PODS = (
    *("global.hub", "global.tag", "global.variant", "global.imagePull", "global.proxy.image", "global.logging"),
    *("global.proxy.logLevel", "global.proxy.componentLogLevel", "global.proxy.resources", "gateways."),
)
_PATHS_SHOWN = 3
_ORDER = ("stop", "restart", "may-restart")


class _Cause(NamedTuple):
    subject: Literal["istiod", "gateways"]
    effect: Literal["stop", "restart", "may-restart"]
    text: str
    only_class: str = ""


def effects(edits: list[Edit], facts: Facts, choices: Choices) -> list[Effect]:
    """Nothing restarts where no istiod runs yet."""
    if not facts.live.get(choices.settings.istiod_ref):
        return []
    causes = [cause for edit in edits for cause in _causes(edit, choices)]
    found: list[Effect] = []
    for subject, effect in sorted({c[:2] for c in causes}, key=lambda x: (x[0] != "istiod", _ORDER.index(x[1]))):
        same = [cause for cause in causes if cause[:2] == (subject, effect)]
        classes = {name for cause in same for name in _classes(cause, choices)}
        told = {name for earlier in found for name in earlier.gateways}
        names = [name for name in _gateways(facts, classes) if name not in told] if subject == "gateways" else []
        repeats = any(earlier.subject == subject for earlier in found) and not names
        # A new class's ConfigMap concerns nobody until that class has Gateways.
        if not repeats and (names or not all(cause.only_class for cause in same)):
            texts = list(dict.fromkeys(cause.text for cause in same))
            found.append(Effect(subject=subject, effect=effect, causes=texts, gateways=names))
    return found


def _classes(cause: _Cause, choices: Choices) -> list[str]:
    return [cause.only_class] if cause.only_class else [name_of(each) for each in choices.classes]


def _gateways(facts: Facts, classes: set[str]) -> list[str]:
    ours = (each for each in facts.objects(GATEWAY) if dig(each, "spec", "gatewayClassName") in classes)
    return sorted(f"{namespace_of(each)}/{name_of(each)}" for each in ours if not is_deleting(each))


def _causes(edit: Edit, choices: Choices) -> Iterator[_Cause]:
    names = choices.settings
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
        at_once = "; the running istiod applies that at once, even before a new istiod is up"
        paths = changed_paths(_parsed(before, "values"), _parsed(after, "values"))
        if certain := [path for path in paths if path.startswith(_IN_GATEWAY_PODS)]:
            yield _Cause("gateways", "restart", f"the injector's {listed(certain, _PATHS_SHOWN)} changes{at_once}")
        elif changed := paths + ["templates"] * (before.get("config") != after.get("config")):
            yield _Cause(
                "gateways",
                "may-restart",
                f"the injector, which renders them, changes in {listed(changed, _PATHS_SHOWN)}",
            )
    elif paths := changed_paths(*(dig(_parsed(side, "mesh"), "defaultConfig") for side in (before, after))):
        yield _Cause("gateways", "restart", f"their proxy config changes in {listed(paths, _PATHS_SHOWN)}")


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
        text, parts = f"the Istio object changes in {path}", path.split(".")
        if path == "version" or (path.startswith("values.pilot.") and not path.startswith("values.pilot.autoscale")):
            yield _Cause("istiod", "restart", text)
        if path == "version" or path.startswith("values.meshConfig.defaultConfig."):
            yield _Cause("gateways", "restart", text)
        elif path.startswith("values.gatewayClasses.") and ".deployment.spec.template" in path:
            name = ".".join(parts[2:]).partition(".deployment.")[0]
            yield _Cause("gateways", "restart", f"the pods of class {name} change", name)
        elif path.startswith("values.global.") and "PodDisruptionBudget" not in path:
            yield _Cause("istiod", "may-restart", text)
            yield _Cause("gateways", "may-restart", text)


def _parsed(data: dict[str, str], key: str) -> Any:
    """Text that is not YAML, as after a careless edit, is compared as text."""
    try:
        return load_one(data.get(key, ""))
    except YamlError:
        return {"(not valid YAML)": data[key]}
