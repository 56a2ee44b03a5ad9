"""The last link: whether the proxies really serve what the API promises."""

import asyncio
from collections.abc import AsyncIterator

from gatewright.health import pods
from gatewright.health.envoy import read_served_set, read_validities
from gatewright.health.served import ServedSet, Validity
from gatewright.health.statuses import titled
from gatewright.health.why.backends import destinations
from gatewright.health.why.case import Case, broken, kubectl, ok, unknown
from gatewright.health.why.matching import Listener, Rule, certificate_covers, fit
from gatewright.kube.errors import KubeError
from gatewright.model.messages.health import Link
from gatewright.model.objects import Json, name_of, namespace_of, text_at, timestamp

_ASKED = 3
_OUT_OF_STEP = (
    "If that has only just changed, ask again. Otherwise see `gatewright status` for istiod, and undo the latest "
    "change of values that `gatewright history` shows."
)


async def follow_proxy(case: Case, listener: Listener, rule: Rule, proxies: list[Json]) -> AsyncIterator[Link]:
    ready = list(filter(pods.is_ready, proxies))
    asked = [*ready[: _ASKED - 1], *ready[_ASKED - 1 :][-1:]]  # the newest, and the oldest
    if not asked:
        yield unknown("proxy", "NoProxyToAsk", "There is no ready pod to ask what it serves.")
        return
    links = await asyncio.gather(*(_ask(case, listener, rule, pod) for pod in asked))
    worst = min(links, key=lambda link: ("Broken", "Unknown", "Ok").index(link.verdict))
    count = f"All {len(ready)}" if len(asked) == len(ready) else f"{len(asked)} of {len(ready)}"
    who = f"{count} ready proxies were asked, and serve" if len(ready) > 1 else "The proxy serves"
    yield ok("proxy", f"{who} it. {worst.message}".strip()) if worst.verdict == "Ok" else worst


def rejection(pod: Json, served: ServedSet, effect: str) -> Link:
    return broken(
        "proxy",
        "ProxyRejectsConfiguration",
        f"Proxy {name_of(pod)} rejects its configuration, and so {effect}.",
        "Mend or delete the EnvoyFilter, DestinationRule or other Istio object that causes it. "
        f"{kubectl(namespace_of(pod), 'logs', name_of(pod))} shows each rejection.",
        detail=next(iter(served.rejected_listeners.values()), ""),
    )


def judge_served(case: Case, listener: Listener, rule: Rule, pod: Json, served: ServedSet) -> Link | None:
    """Returns the broken link, or None if the proxy serves the rule."""
    it, host, port = f"Proxy {name_of(pod)}", case.target.host, listener.port

    def lacks(reason: str, what: str, remedy: str = _OUT_OF_STEP) -> Link:
        if served.rejected_listeners or (served.rejections and reason != "ListenerNotServed"):
            return rejection(pod, served, f"lacks {what}")
        return broken("proxy", reason, f"{it} lacks {what}, though the API has it.", remedy)

    if port not in served.ports:
        return lacks("ListenerNotServed", f"a listener on port {port}")
    if rule.route["kind"] != "TLSRoute":
        fitting = [(found, key) for key in served.hosts if key[0] == port and (found := fit(key[1], host)) is not None]
        if not fitting:
            return lacks("HostNotServed", f"the host {host} on port {port}")
        name = text_at(rule.spec, "name") or f"{namespace_of(rule.route)}.{name_of(rule.route)}.{rule.number}"
        if name not in (each.name for each in served.hosts[max(fitting)[1]]):
            return lacks("RouteNotServed", f"rule {rule.number + 1} of {titled(rule.route)}")
    for to in destinations(rule):
        backend = next((each for name, each in served.backends.items() if to.is_cluster(name)), None)
        if backend is None:
            remedy = (
                "See that no `networking.istio.io/exportTo` on the Service, and no meshConfig.defaultServiceExportTo "
                "in the Installation's values, hides it from the Gateway's namespace."
            )
            return lacks("BackendNotServed", f"the backend {to}", remedy)
        if not backend.endpoints:
            return lacks("EndpointsNotServed", f"a usable endpoint of {to}")
        if backend.failures and not backend.successes:
            message = f"{it} has had only failures from {to}."
            remedy = (
                "See that its pods listen on the targetPort and answer, and that no NetworkPolicy keeps the proxy out."
            )
            return broken("proxy", "BackendFails", message, remedy, detail=f"{backend.failures} attempts have failed.")
    if details := next(iter(served.rejected_listeners.values()), ""):
        said = rejection(pod, served, "keeps an earlier one. A new pod would not get ready")
        case.note(said.reason, said.message, said.remedy, details)
    return None


def judge_certificates(held: list[Validity], host: str, now: float) -> Link:
    """A proxy does not say which listener uses which certificate, so any that fits the host counts."""
    remedy = f"Put a valid certificate for {host} into the listener's Secret."
    fitting = [each for each in held if any(certificate_covers(name, host) for name in each.names)]
    if not fitting:
        names = ", ".join(sorted({name for each in held for name in each.names})[:5]) or "no name"
        message = f"The proxy has no certificate for {host}. Those that it has are for {names}."
        return broken("certificate", "CertificateMismatch", message, remedy)
    best = max(fitting, key=lambda each: (each.begins <= now, each.ends))
    if best.ends < now:
        return broken(
            "certificate", "CertificateExpired", f"The certificate expired at {timestamp(best.ends)}.", remedy
        )
    if now < best.begins:
        message = f"The certificate is not valid before {timestamp(best.begins)}."
        return broken("certificate", "CertificateNotYetValid", message, remedy)
    return ok("certificate", f"The certificate is valid until {timestamp(best.ends)}.")


async def _ask(case: Case, listener: Listener, rule: Rule, pod: Json) -> Link:
    try:
        if link := judge_served(case, listener, rule, pod, await read_served_set(case.kube, pod)):
            return link
        if listener.terminates_tls:
            return judge_certificates(await read_validities(case.kube, pod), case.target.host, case.now)
    except KubeError as error:
        return unknown("proxy", "ProxyUnread", f"What the proxy serves is not known: {error.cause}.", error.remedy)
    return ok("proxy", "")
