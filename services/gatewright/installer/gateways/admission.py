"""Two ValidatingAdmissionPolicies. The API server runs them itself, so no outage of ours blocks anyone.

One judges Gateways as they are applied. But a Gateway can be stored before its class, and istiod may then be quicker
than we are. So the other judges the Gateway again when istiod first makes its Deployment or its Service.
"""

import json

from gatewright.installer.desired import Desired
from gatewright.installer.ensure import ensure, remove
from gatewright.installer.gateways.rules import ELSEWHERE, FORBIDDEN, MOVE_THEM, NOT_PASSED, PLAIN_PROTOCOL, Rules
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import NOTHING, Outcome, combine, warn
from gatewright.installer.steps import CLASSES, key_of
from gatewright.model.api.admission import (
    ADMISSION_ROLE,
    IDENTITY_ANNOTATIONS,
    LOAD_BALANCER_ANNOTATIONS,
    SERVICE_TYPE,
    admission_refs,
    gateways_policy,
    policy_and_binding,
    proxies_policy,
)
from gatewright.model.names import GATEWAY_NAME_LABEL, MANAGED_LABEL, NAME_OVERRIDE, REVISION_LABEL, ROLE_LABEL
from gatewright.model.objects import Json, Ref, dig, name_of
from gatewright.model.registry.kinds import ADMISSION_BINDING, ADMISSION_POLICY, GATEWAY, GATEWAY_CLASS

# Keys that configure the proxy, call an injector, or bring a cloud identity, a network or a security profile.
_POWERFUL = (
    "(?i)(^|[.])(istio[.]io|openshift[.]io|helm[.]sh|cncf[.]io|hashicorp[.]com|linkerd[.]io|dapr[.]io|security.*[.]io)/"
    "|^(eks[.]amazonaws[.]com|iam[.][a-z.]+|azure[.]workload[.]identity|pod-identity[.][a-z.]+)/"
    "|^aadpodidbinding$|inject|sidecar"
)
_HARMLESS = (
    *(SERVICE_TYPE, REVISION_LABEL, "gateway.istio.io/controller-version", "sidecar.istio.io/inject"),
    *("sidecar.istio.io/logLevel", "sidecar.istio.io/componentLogLevel", "sidecar.istio.io/agentLogLevel"),
)
_MAPS = {
    "annotations": "metadata.?annotations",
    "labels": "metadata.?labels",
    "passedAnnotations": "spec.?infrastructure.?annotations",
    "passedLabels": "spec.?infrastructure.?labels",
}
_PRIVILEGED = "In a namespace of the control plane, only those who may create Deployments may set this"


def keep_admission(desired: Desired, observed: Observed, rules: Rules) -> Outcome:
    names = desired.names
    if denied := next((observed.denied[ref] for ref in admission_refs(names) if ref in observed.denied), ""):
        return warn(
            "NoAdmissionPolicy",
            "Gateways are not checked when they are applied, since this account may not keep the admission policies. "
            f"On a hosted cluster, apply `gatewright hosted-account` again. {denied}",
        )
    every_gateway = {"paramRef": {"selector": {}, "parameterNotFoundAction": "Allow"}}  # of the request's namespace
    kept = (
        _keep(observed, gateways_policy(names), _on_gateways(_class_names(desired, observed), desired, rules), {}),
        _keep(observed, proxies_policy(names), _on_proxies(desired, rules), every_gateway),
    )
    return combine(kept)


def left_behind(desired: Desired, observed: Observed) -> list[Json]:
    """The admission policies that remain with no class.

    An uninstall removes them, but none runs if a class goes before it has our finalizer.
    """
    ours = () if desired.classes else admission_refs(desired.names)
    return [
        each
        for kind in (ADMISSION_BINDING, ADMISSION_POLICY)
        for each in observed.objects(kind)
        if Ref.of(each) in ours
    ]


def remove_left_behind(desired: Desired, observed: Observed) -> Outcome:
    if observed.live.get(desired.names.istiod_ref) or desired.names.istiod_ref in observed.denied:
        return NOTHING
    why = "there is no class and no istiod"
    return combine(remove(each, why, confirm=(CLASSES,)) for each in left_behind(desired, observed))


def _keep(observed: Observed, name: str, policy: Json, binding: Json) -> Outcome:
    refs, parts = policy_and_binding(name), []
    for ref, spec in zip(refs, (policy, {"policyName": name, "validationActions": ["Deny"]} | binding), strict=True):
        body = ref.stub(labels={ROLE_LABEL: ADMISSION_ROLE}) | {"spec": spec}
        # The uninstall can remove it before we hear that the last class is going.
        confirm = () if observed.live.get(ref) else (CLASSES,)
        parts.append(ensure(observed, body, whole=("/spec",), needs=(key_of(refs[0]),), confirm=confirm))
    return combine(parts)


def _class_names(desired: Desired, observed: Observed) -> list[str]:
    """istiod serves the default class's Gateways even while no class has that name."""
    default = desired.names.default_class_name
    return sorted({*map(name_of, desired.classes), *([] if observed.get(GATEWAY_CLASS, default) else [default])})


def _on_gateways(classes: list[str], desired: Desired, rules: Rules) -> Json:
    # What a Gateway had before stays allowed, unless the change gives it new objects or a load balancer.
    before = "oldObject != null && oldObject.?spec.?gatewayClassName == object.?spec.?gatewayClassName"
    balanced = f"variables.{{}}[?{_cel(SERVICE_TYPE)}].orValue('LoadBalancer') == 'LoadBalancer'"
    opens = f"{balanced.format('annotations')} && !({balanced.format('old_annotations')})"
    may_deploy = "authorizer.group('apps').resource('deployments').namespace({}).check('create').allowed()"
    trusted = f"{may_deploy.format('request.namespace')} || {may_deploy.format(_cel(desired.names.operand_namespace))}"
    return {
        "failurePolicy": "Fail",
        "matchConstraints": _matching([(GATEWAY.group, GATEWAY.plural)], ["CREATE", "UPDATE"]),
        "matchConditions": _named(ours=f"object.?spec.?gatewayClassName.orValue('') in {_cel(classes)}"),
        "variables": _named(
            **_judging("object", f"{before} ? oldObject : dyn({{}})", rules),
            opens=opens,
            lost="variables.unpassed.filter(k, variables.opens || !(k in variables.old_unpassed) "
            "|| variables.old_annotations[k] != variables.annotations[k])",
            privileged=_privileged(rules),
        ),
        "validations": [
            _refuse("lost", NOT_PASSED, MOVE_THEM),
            _refuse("overreach", FORBIDDEN, ELSEWHERE),
            _refuse("privileged", _PRIVILEGED, ELSEWHERE, trusted),
        ],
    }


def _on_proxies(desired: Desired, rules: Rules) -> Json:
    made = [
        *(("", "serviceaccounts"), ("", "services"), ("apps", "deployments")),
        *(("autoscaling", "horizontalpodautoscalers"), ("policy", "poddisruptionbudgets")),
    ]
    by_our_istiod = {"matchLabels": {MANAGED_LABEL: desired.names.managed_by}}
    of_the_class = f"{_cel(_overlaid_annotations(desired))}[?params.spec.gatewayClassName].orValue([])"
    # Just after a Gateway is mended, istiod may still be working from its earlier copy.
    passed = f"variables.passedAnnotations.filter(k, {_starts_with(LOAD_BALANCER_ANNOTATIONS)})"
    return {
        # For up to 30 s after the Gateway API is installed, the API server cannot resolve the kind.
        "failurePolicy": "Ignore",
        "paramKind": {"apiVersion": GATEWAY.api_versions[0], "kind": GATEWAY.kind},
        "matchConstraints": _matching(made, ["CREATE"]) | {"objectSelector": by_our_istiod},
        "matchConditions": _named(
            itself=f"object.metadata.labels[?{_cel(GATEWAY_NAME_LABEL)}].orValue('') == params.metadata.name"
        ),
        "variables": _named(
            **_judging("params", "dyn({})", rules),
            has="dyn(object.metadata.?annotations.orValue({}))",
            lost="request.kind.kind != 'Service' ? [] : variables.unpassed.filter("
            "k, !(k in variables.has) || variables.has[k] != variables.annotations[k])",
            early=f"request.kind.kind != 'Service' ? [] : ({of_the_class} + {passed}).filter(k, !(k in variables.has))",
            refused=f"request.kind.kind == 'Deployment' || object.metadata.name in {_cel(rules.reserved)} "
            "? variables.overreach : []",
        ),
        "validations": [
            _refuse("lost", NOT_PASSED, MOVE_THEM),
            _refuse("early", "The Service lacks annotations of its Gateway or class", "It is made once it has them."),
            _refuse("refused", FORBIDDEN, ELSEWHERE),
        ],
    }


def _overlaid_annotations(desired: Desired) -> dict[str, list[str]]:
    """istiod sees a new class before Helm has brought the overlay that makes it internal."""
    overlays, found = dig(desired.spec.values, "gatewayClasses"), {}
    for name in sorted(overlays) if isinstance(overlays, dict) else ():
        annotations = dig(overlays, name, "service", "metadata", "annotations")
        given = (
            (key for key, value in annotations.items() if value is not None) if isinstance(annotations, dict) else ()
        )
        if keys := sorted(key for key in given if key.startswith(LOAD_BALANCER_ANNOTATIONS)):
            found[name] = keys
    return found


def _judging(gateway: str, old: str, rules: Rules) -> dict[str, str]:
    """Variables that list what is wrong with a Gateway. `overreach` leaves out what `old` had already."""
    variables = {"gateway": f"dyn({gateway})", "old_gateway": old}
    for age in ("", "old_"):
        it, own = f"variables.{age}gateway", f"variables.{age}annotations"
        variables |= {age + name: f"dyn({it}.?{path}.orValue({{}}))" for name, path in _MAPS.items()}
        variables[f"{age}protocols"] = f"dyn({it}.?spec.?listeners.orValue([])).map(l, l.?protocol.orValue(''))"
        variables[f"{age}names"] = (
            f"[{it}.?metadata.?name.orValue('') + '-' + {it}.?spec.?gatewayClassName.orValue(''), "
            f"{own}[?{_cel(NAME_OVERRIDE)}].orValue('')]"
        )
        copied = f"!{it}.?{_MAPS['passedAnnotations']}.hasValue() ? [] : " if rules.copies else ""
        variables[f"{age}unpassed"] = (
            f"{copied}{own}.filter(k, {_starts_with(LOAD_BALANCER_ANNOTATIONS)} "
            f"&& variables.{age}passedAnnotations[?k] != {own}[?k])"
        )
    found = [
        *(_changed(each, _starts_with(IDENTITY_ANNOTATIONS)) for each in ("annotations", "passedAnnotations")),
        *(
            _changed(each, f"(k + '=' + variables.{each}[k]).matches({_cel(rules.control_labels)})")
            for each in ("labels", "passedLabels")
        ),
        f"variables.names.map(n, n in {_cel(rules.reserved)} && !(n in variables.old_names), 'the name ' + n)",
        f"(variables.protocols.exists(p, !p.matches({_cel(PLAIN_PROTOCOL)}) && !(p in variables.old_protocols)) "
        "? ['a protocol that is no plain name'] : [])",
    ]
    return variables | {"overreach": _where_guarded(found, rules)}


def _privileged(rules: Rules) -> str:
    """Lists the settings that only users who may create Deployments can use, since those could do as much anyway."""
    powerful = f"k.matches({_cel(_POWERFUL)}) && !(k in {_cel(_HARMLESS)})"
    parameters = "gateway.?spec.?infrastructure.?parametersRef"
    found = [
        _changed("annotations", f"k == {_cel(NAME_OVERRIDE)}"),
        *(_changed(each, powerful) for each in _MAPS if rules.copies or each.startswith("passed")),
        f"(variables.{parameters}.hasValue() && variables.{parameters} != variables.old_{parameters} "
        "? ['spec.infrastructure.parametersRef'] : [])",
    ]
    return _where_guarded(found, rules)


def _where_guarded(lists: list[str], rules: Rules) -> str:
    return f"request.namespace in {_cel(rules.guarded)} ? {' + '.join(lists)} : []"


def _changed(name: str, test: str) -> str:
    what = "label" if name.endswith("abels") else "annotation"
    return f"variables.{name}.map(k, {test} && variables.old_{name}[?k] != variables.{name}[?k], 'the {what} ' + k)"


def _starts_with(prefixes: tuple[str, ...]) -> str:
    pattern = "|".join(prefix.replace(".", "[.]") for prefix in prefixes)
    return f"k.matches({_cel(f'^({pattern})')})"


def _refuse(variable: str, cause: str, remedy: str, unless: str = "") -> Json:
    found = f"variables.{variable}"
    return {
        "expression": f"size({found}) == 0" + (f" || {unless}" if unless else ""),
        "messageExpression": f"{_cel(cause + ': ')} + {found}.join(', ') + {_cel('. ' + remedy)}",
        "message": f"{cause}. {remedy}",
    }


def _matching(resources: list[tuple[str, str]], operations: list[str]) -> Json:
    rules = [
        {"apiGroups": [group], "apiVersions": ["*"], "operations": operations, "resources": [resource]}
        for group, resource in resources
    ]
    return {"matchPolicy": "Equivalent", "resourceRules": rules}


def _named(**expressions: str) -> list[Json]:
    return [{"name": name, "expression": expression} for name, expression in expressions.items()]


def _cel(value: object) -> str:
    """JSON's strings, lists and maps are CEL's too."""
    return json.dumps(value, ensure_ascii=False)
