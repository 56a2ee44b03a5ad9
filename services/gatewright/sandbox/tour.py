"""The sandbox's story: a class, a Gateway, `why` and two upgrades; then a repair, or the user takes over."""

import shlex
import subprocess
import time
from collections.abc import Callable

import orjson

from gatewright.model.conditions import READY
from gatewright.model.errors import GatewrightError
from gatewright.model.objects import condition_of, dig, generation_of
from gatewright.sandbox import olm_part, shop
from gatewright.sandbox.actors import gateway_class, give_addresses, make_namespace
from gatewright.sandbox.api import ApiError, Object, ref
from gatewright.sandbox.commentary import Commentary
from gatewright.sandbox.istiod_part import PlayedIstiod
from gatewright.sandbox.node import PlayedNode
from gatewright.sandbox.screen import Screen
from gatewright.sandbox.services import clean_environment, gatewright_command
from gatewright.sandbox.stack import OWN_USER, Stack

PATIENCE_SECONDS = 240


class Tour:
    def __init__(self, stack: Stack, screen: Screen, node: PlayedNode) -> None:
        self._stack, self._screen, self._node = stack, screen, node
        self._api, self._settings = stack.api, stack.settings
        self._olm = stack.settings.mode == "olm"
        self._commentary = Commentary(stack.api, stack.plane.audit_log, screen)
        self._istiod = stack.settings.names.istiod_ref
        self._played_istiod = PlayedIstiod(stack.api, stack.settings.names)
        self._policy = stack.settings.names.network_policy_ref
        self._ready: Object = {}  # our class's ControllerReady, as last told

    def install(self) -> None:
        name, controller = self._settings.default_class_name, self._settings.controller_name
        self._screen.heading(f"A GatewayClass installs Istio through {'OLM' if self._olm else 'Helm'}")
        played = "No pod really runs and no request flows: the sandbox plays the node, istiod and the proxies"
        self._screen.tell(OWN_USER, played, "yellow")
        if self._olm:
            text = "OLM and the Sail operator need images, so the sandbox plays their part through the real API"
            self._screen.tell(OWN_USER, text, "yellow")
        self._api.create(gateway_class(name, controller))
        self._screen.tell(OWN_USER, f"created gatewayclass {name}", detail=f"controllerName: {controller}")
        self._follow_until("the install", lambda: self._is_ready() and self._api.get(*self._policy))

    def serve_a_host(self) -> None:
        self._screen.heading("A Gateway gets its proxies, and `why` says what keeps a host from working")
        make_namespace(self._api, shop.NAMESPACE)
        for each in shop.site(self._settings.default_class_name):
            self._api.create(each)
        self._screen.tell(OWN_USER, f"created gateway {shop.GATEWAY.name}, and a route for {shop.HOST} to a Service")
        self._follow_until("the Gateway", lambda: _holds(self._api.get(*shop.GATEWAY), "Programmed"))
        self._api.set_status(*shop.ROUTE, shop.accepted(self._settings.controller_name))
        self._screen.tell("istiod (played)", "accepts the route")
        self._show("why", shop.HOST)
        self._api.create(shop.endpoints())
        self._screen.tell(OWN_USER, "gave the Service an endpoint")

    def upgrade(self) -> None:
        self._commentary.only = ("pods", "deployments")
        self._screen.heading("A harmful change is rehearsed, and refused before it touches anything")
        self._change(shop.HARMFUL, "hide the Gateway's namespace from istiod", "UpgradeHeld")
        self._screen.heading("A good change is rehearsed, and rolled out in stages")
        self._change(shop.HARMLESS, "give the proxies another log level", "Ready")
        self._commentary.only = ()
        self._show("rollout", "status", "--no-watch")

    def _change(self, values: Object, what: str, outcome: str) -> None:
        wanted = self._api.apply(shop.installation(self._settings.cluster_name, values))
        self._screen.tell(OWN_USER, f"set the Installation's values to {what}", detail=orjson.dumps(values).decode())

        def ended() -> bool:
            live = self._api.get(*ref(wanted))
            said = condition_of(live, "Ready")
            is_current = (said.get("observedGeneration"), said.get("reason")) == (generation_of(wanted), outcome)
            return is_current and not _holds(live, "Progressing") and self._ready.get("reason") == outcome

        self._follow_until("the rollout", ended)

    def _show(self, *arguments: str) -> None:
        self._screen.note()
        self._screen.note(f"$ gatewright {shlex.join(arguments)}", "cyan")
        env = clean_environment() | self._stack.users_variables()
        done = subprocess.run([*gatewright_command(), *arguments], env=env, capture_output=True, text=True)
        for line in (done.stdout + done.stderr).splitlines():
            self._screen.note(line)
        self._screen.note()

    def repair(self) -> None:
        # In OLM mode istiod is the operator's to repair. The policy is ours in both modes.
        victim = self._policy if self._olm else self._istiod
        self._screen.heading("Something is deleted, and comes back")
        deleted = dig(self._api.get(*victim), "metadata", "uid")
        self._api.delete(*victim)
        self._screen.tell(OWN_USER, f"deleted {victim.kind.lower()} {victim.name}", "red")

        def back() -> bool:
            return dig(self._api.get(*victim), "metadata", "uid") not in (None, deleted)

        self._follow_until("the repair", back)
        self._follow_until(
            "istiod", lambda: self._is_ready() and dig(self._api.get(*self._istiod), "status", "availableReplicas")
        )
        self._screen.note()
        self._screen.note(f"Repaired {victim.kind} {victim.name}.", "bold green")

    def hand_over(self) -> None:
        """Say what to try, and keep telling what happens until interrupted."""
        screen, stack = self._screen, self._stack
        screen.heading("It is yours")
        screen.note(f"  Console     {stack.console_url}")
        screen.note(f"  Kubeconfig  {stack.plane.kubeconfig()}")
        screen.note(f"  Logs        {stack.logs}")
        screen.heading("Things to try in another terminal")
        for command, purpose in [
            (f"source {shlex.quote(str(stack.write_shell_file()))}", "point that shell at the sandbox"),
            *self._ideas(),
        ]:
            screen.note(f"  # {purpose}", "dim")
            screen.note(f"  {command}", "cyan")
        screen.heading("Watching. Ctrl-C stops everything.")
        while True:
            stack.supervise(restart=True)
            self._poll()
            time.sleep(0.4)

    def _ideas(self) -> list[tuple[str, str]]:
        kubectl, istiod = f"kubectl -n {self._istiod.namespace}", self._istiod.name
        if self._olm:
            by_mode = [
                ("kubectl get subscriptions,installplans,istios -A", "what the installer asked OLM for"),
                (f"{kubectl} delete networkpolicy {self._policy.name}", "it comes back"),
            ]
        else:
            by_mode = [
                (f"{kubectl} set image deployment/{istiod} discovery=wrong", "the edit is undone"),
                (f"{kubectl} delete service {istiod}", "it comes back"),
                (f"helm -n {self._istiod.namespace} list", "an ordinary release, and repairs add no revision"),
            ]
        return [
            ("gatewright status", "how it is doing"),
            (f"gatewright why {shop.HOST}", "the host again, now that it has an endpoint"),
            *by_mode,
            ("gatewright history", "who changed what, and how quickly it was put right"),
            (f"kubectl -n {shop.NAMESPACE} delete gateway {shop.GATEWAY.name}", "a class waits for its Gateways"),
            (f"kubectl delete gatewayclass {self._settings.default_class_name}", "Istio goes with the last class"),
        ]

    def _follow_until(self, what: str, done: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        with self._screen.busy(f"Waiting for {what}"):
            while True:
                self._stack.supervise(restart=False)
                self._poll()
                if done():
                    break
                if time.monotonic() > deadline:
                    state = self._ready.get("message") or f"the class has no {READY} condition"
                    raise GatewrightError(f"Waited {PATIENCE_SECONDS} s for {what}: {state}")
                time.sleep(0.1)
        self._commentary.catch_up()

    def _poll(self) -> None:
        ours = self._settings.default_class_name
        classes = [found for found in self._commentary.catch_up() if found["metadata"]["name"] == ours]
        conditions = (entry for found in classes for entry in dig(found, "status", "conditions") or [])
        self._ready = next((entry for entry in conditions if entry["type"] == READY), {})
        try:
            self._play_the_others()
        except ApiError as error:
            if error.status not in (403, 404, 405, 409):  # else the user removed or changed it between our two calls
                raise

    def _play_the_others(self) -> None:
        if self._olm:
            for deed in olm_part.play(self._api, self._settings.names):
                self._commentary.lead_up()
                self._screen.tell("OLM (played)", deed)
        self._node.play()
        for deed in self._played_istiod.play():
            self._commentary.lead_up()
            self._screen.tell("istiod (played)", deed)
        give_addresses(self._api)

    def _is_ready(self) -> bool:
        return self._ready.get("status") == "True"


def _holds(obj: Object | None, type_: str) -> bool:
    return condition_of(obj, type_).get("status") == "True"
