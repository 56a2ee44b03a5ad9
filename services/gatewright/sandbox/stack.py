"""Everything that the sandbox runs: the control plane, NATS and one process for each service."""

import os
import shlex
import sysconfig
import time
from functools import partial
from pathlib import Path

import orjson

from gatewright.model.api.crds import own_crds
from gatewright.model.settings import Settings
from gatewright.sandbox import olm_part, tools
from gatewright.sandbox.actors import make_namespace
from gatewright.sandbox.api import Api
from gatewright.sandbox.chart_choice import choose_chart
from gatewright.sandbox.control_plane import ControlPlane
from gatewright.sandbox.crds import install_crds, stand_ins
from gatewright.sandbox.nats_server import NatsServer
from gatewright.sandbox.node import CONTROLLERS
from gatewright.sandbox.processes import StartError, last_words, wait_until_up
from gatewright.sandbox.screen import Screen
from gatewright.sandbox.services import SERVICES, Service, clean_environment

OWN_USER, NODE_USER = "sandbox", "node"

# The user's other settings reach the services. These would point them at something outside the sandbox.
_OURS_TO_SET = ("nats_", "http", "schema_dir", "chart_source")
_LEASE_SECONDS = 10  # there are no standbys to hurry for, and a laptop may be busy
_RESTART_SECONDS = 5


class Stack:
    api: Api

    def __init__(self, folder: Path, settings: Settings, screen: Screen, console_port: int) -> None:
        self.folder, self.settings = folder, settings
        self.logs = folder / "logs"
        self.console_url = f"http://127.0.0.1:{console_port}"
        self.plane = ControlPlane(
            folder / "cluster", admins=[OWN_USER, NODE_USER, *SERVICES], audit=True, audit_reads=False
        )
        self.services: list[Service] = []
        self._nats = NatsServer(folder / "nats")
        self._screen = screen
        self._console_port = console_port
        self._restarted: dict[str, float] = {}
        self._variables = {"GATEWRIGHT_NATS_URL": self._nats.url, "GATEWRIGHT_SCHEMA_DIR": str(folder / "schemas")}

    def start(self) -> None:
        screen = self._screen
        with screen.busy("Looking for the programs"):
            tools.ensure(say=lambda text: screen.tell(OWN_USER, text, detail=f"once, into {tools.cache_folder()}"))
        os.environ["PATH"] = tools.search_path()  # a pull from an OCI registry runs Helm
        if self.settings.mode != "olm":
            with screen.busy("Looking for Istio's chart"):
                self._choose_chart()
        with screen.busy("Starting etcd and the API server"):
            self.plane.start()
            self.api = self.plane.client(OWN_USER)
        version = orjson.loads(self.api.request("GET", "/version"))["gitVersion"]
        screen.tell(OWN_USER, f"Kubernetes {version} is up", detail=self.plane.url)
        self._nats.start()
        screen.tell(OWN_USER, "NATS JetStream is up", detail=self._nats.url)
        with screen.busy("Installing CRDs"):
            self._prepare_cluster()
        self._start_services()

    def stop(self) -> None:
        # Nothing is worth saving, so nothing is waited for.
        for service in self.services:
            service.process.kill()
        if self._nats.server:
            self._nats.server.kill()
        self.plane.stop()

    def supervise(self, restart: bool) -> None:
        """Notice what has died. A service is started again, as its pod would be, if `restart` allows."""
        for name, server in (*self.plane.servers.items(), ("nats-server", self._nats.server)):
            if server and not server.alive:
                raise StartError(f"{name} has exited", f"Its last output: {last_words(server)}")
        for service in self.services:
            if service.process.alive or time.monotonic() < self._restarted.get(service.name, 0) + _RESTART_SECONDS:
                continue
            ending = f"{service.name} exited with status {service.process.returncode}"
            if not restart:
                raise StartError(ending, f"Its last output: {last_words(service.process)}")
            self._screen.tell(OWN_USER, f"{ending}; starting it again", "yellow")
            self._restarted[service.name] = time.monotonic()
            service.start_again()

    def users_variables(self) -> dict[str, str]:
        own = {"KUBECONFIG": str(self.plane.kubeconfig()), "GATEWRIGHT_HTTP": f"127.0.0.1:{self._console_port}"}
        return self._settings_as_variables() | own

    def write_shell_file(self) -> Path:
        """A file to source, after which kubectl, helm and gatewright all talk to the sandbox."""
        programs = [sysconfig.get_path("scripts"), *(str(p.parent) for p in tools.ensure(["kubectl", "helm"]).values())]
        lines = [f"export {name}={shlex.quote(value)}" for name, value in self.users_variables().items()]
        lines.append(f'export PATH={shlex.quote(os.pathsep.join(dict.fromkeys(programs)))}:"$PATH"')
        path = self.folder / "env"
        path.write_text("\n".join(lines) + "\n")
        return path

    def _choose_chart(self) -> None:
        choice = choose_chart(self.settings, self.folder / "sample-charts")
        self._variables["GATEWRIGHT_CHARTS"] = str(choice.store)
        if choice.why_sample:
            text = f"Using the SAMPLE chart, which has istiod's objects but is not Istio: {choice.why_sample}"
            self._screen.tell(OWN_USER, text, "yellow")
        else:
            self._screen.tell(OWN_USER, f"Using Istio's official chart {choice.version}", detail=str(choice.store))

    def _prepare_cluster(self) -> None:
        olm = self.settings.mode == "olm"
        groups = ["gateway.networking.k8s.io", *(["operators.coreos.com"] if olm else [])]
        install_crds(self.api, [*own_crds(), *stand_ins(groups)])
        for name in {self.settings.namespace, self.settings.secrets_namespace}:
            make_namespace(self.api, name)
        if olm:
            olm_part.prepare(self.api, self.settings.names, self.settings.operator_catalog)
        self.plane.start_controllers(*CONTROLLERS)
        apis = "Gateway API and OLM" if olm else "Gateway API"
        self._screen.tell(OWN_USER, f"Installed Gatewright's CRDs, and stand-ins for the {apis} CRDs")

    def _start_services(self) -> None:
        self.logs.mkdir()
        env = clean_environment() | self._settings_as_variables()
        for name, arguments in SERVICES.items():
            login = {"KUBECONFIG": str(self.plane.kubeconfig(name))}
            port = self._console_port if name == "console" else None
            self.services.append(Service(name, arguments, env | login, self.logs / f"{name}.log", port))
        for done, service in enumerate(self.services):
            with self._screen.busy(f"Waiting for {service.name} to sync ({done} of {len(self.services)} are ready)"):
                wait_until_up(service.name, service.process, partial(self._is_ready, service))
        names = ", ".join(SERVICES)
        self._screen.tell(OWN_USER, f"{len(self.services)} services are ready, each a process", detail=names)
        self._screen.tell(OWN_USER, f"The console is at {self.console_url}")

    def _is_ready(self, service: Service) -> bool:
        self.supervise(restart=False)  # it would wait in vain for one that has died
        return service.ready

    def _settings_as_variables(self) -> dict[str, str]:
        chosen = self.settings.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        variables = {
            f"GATEWRIGHT_{name.upper()}": _as_text(name, value)
            for name, value in chosen.items()
            if not name.startswith(_OURS_TO_SET)
        }
        return {"GATEWRIGHT_LEASE_SECONDS": str(_LEASE_SECONDS)} | variables | self._variables


def _as_text(name: str, value: object) -> str:
    if name == "feature_gates" and isinstance(value, dict):
        return ",".join(f"{gate}={str(on).lower()}" for gate, on in value.items())
    if isinstance(value, list):
        return ",".join(value)
    return value if isinstance(value, str) else orjson.dumps(value).decode()
