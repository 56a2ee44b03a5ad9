"""A real Kubernetes control plane on loopback: etcd, the API server and, on request, the controller manager."""

import base64
import secrets
from collections.abc import Iterable
from pathlib import Path

import orjson

from gatewright.sandbox import tools
from gatewright.sandbox.api import Api, ApiError
from gatewright.sandbox.loopback import answers
from gatewright.sandbox.ports import free_port
from gatewright.sandbox.processes import Launcher, Server, wait_until_up

ADMIN = "admin"
_CONTROLLER_MANAGER = "controller-manager"


class ControlPlane:
    """`admins` may do anything. `guests` can log in, and have only the rights that RBAC objects give them."""

    def __init__(
        self,
        folder: Path,
        *,
        admins: Iterable[str] = (),
        guests: Iterable[str] = (),
        audit: bool = False,
        audit_reads: bool = True,
        launch: Launcher = tools.launch,
    ) -> None:
        self.folder = folder
        self.port, self.etcd_port = free_port(), free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.audit_log = folder / "audit.log"
        self.servers: dict[str, Server] = {}
        self.api_server_flags: dict[str, str] = {}  # these override the defaults at the next start
        self._groups = dict.fromkeys([ADMIN, _CONTROLLER_MANAGER, *admins], "system:masters")
        self._groups |= dict.fromkeys(guests, "guests")
        self.tokens = {user: secrets.token_hex(16) for user in self._groups}
        self._audit = audit
        self._audit_reads = audit_reads
        self._launch = launch

    @property
    def authority(self) -> str:
        """The certificates that the API server made for itself, as PEM."""
        return (self.folder / "certs" / "apiserver.crt").read_text()

    def start(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        users = (f"{self.tokens[user]},{user},{user},{group}\n" for user, group in self._groups.items())
        (self.folder / "tokens.csv").write_text("".join(users))
        (self.folder / "accounts.key").write_text(_signing_key())
        (self.folder / "audit-policy.json").write_bytes(orjson.dumps(_audit_policy(self._audit_reads)))
        try:
            self._start_etcd()
            self.start_api_server()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        for program in reversed(list(self.servers)):
            self.stop_server(program)

    def stop_server(self, program: str) -> None:
        # Killed, because the API server would wait a minute for open watches, and nothing here needs a clean end.
        if server := self.servers.pop(program, None):
            server.kill()

    def start_api_server(self) -> None:
        flags = {
            "etcd-servers": f"http://127.0.0.1:{self.etcd_port}",
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self.port,
            "endpoint-reconciler-type": "none",
            "cert-dir": self.folder / "certs",
            "token-auth-file": self.folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": self.folder / "accounts.key",
            "service-account-signing-key-file": self.folder / "accounts.key",
            "service-cluster-ip-range": "10.96.0.0/16",
            # A webhook call goes to its Service's endpoints. The Service's own address may be some other machine's.
            "enable-aggregator-routing": "true",
            "feature-gates": "WatchList=false",  # etcd 3.4 lacks the progress reports that it needs
        }
        if self._audit:
            flags["audit-policy-file"] = self.folder / "audit-policy.json"
            flags["audit-log-path"] = self.audit_log
            flags["audit-log-maxsize"] = 100_000  # MB: never rotate, since readers keep offsets
        wait_until_up("kube-apiserver", self._run("kube-apiserver", flags | self.api_server_flags), self._ready)

    def start_controllers(self, *more: str) -> None:
        """Garbage collection, namespace deletion and default service accounts. Nothing runs pods."""
        flags = {
            "kubeconfig": self.kubeconfig(_CONTROLLER_MANAGER),
            "controllers": ",".join(("garbagecollector", "namespace", "serviceaccount", "serviceaccount-token", *more)),
            "service-account-private-key-file": self.folder / "accounts.key",
            "leader-elect": "false",
            "secure-port": 0,
            "kube-api-qps": 200,
            "kube-api-burst": 400,
        }
        self._run("kube-controller-manager", flags)

    def client(self, user: str = ADMIN) -> Api:
        return Api(self.port, self.authority, self.tokens[user], user)

    def kubeconfig(
        self, user: str = ADMIN, *, server: str | None = None, credentials: dict[str, str] | None = None
    ) -> Path:
        """Write a self-contained kubeconfig. `server` and `credentials` replace the address and the user's token."""
        authority = base64.b64encode(self.authority.encode()).decode()
        cluster = {"server": server or self.url, "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": user, "user": credentials or {"token": self.tokens[user]}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": user}}],
        }
        variant = f"-{secrets.token_hex(4)}" if server or credentials else ""
        path = self.folder / f"{user}{variant}.kubeconfig"
        content = orjson.dumps(config, option=orjson.OPT_INDENT_2)
        if not path.exists() or path.read_bytes() != content:  # a running process may be reading it
            path.touch(mode=0o600)
            path.write_bytes(content)
        return path

    def _start_etcd(self) -> None:
        client, peer = f"http://127.0.0.1:{self.etcd_port}", f"http://127.0.0.1:{free_port()}"
        flags = {
            "data-dir": self.folder / "etcd",
            "listen-client-urls": client,
            "advertise-client-urls": client,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
            "unsafe-no-fsync": "true",
        }
        wait_until_up("etcd", self._run("etcd", flags), lambda: answers(self.etcd_port, "/health"))

    def _run(self, program: str, flags: dict[str, object]) -> Server:
        arguments = [f"--{name}={value}" for name, value in flags.items()]
        self.servers[program] = self._launch(program, arguments, self.folder)
        return self.servers[program]

    def _ready(self) -> bool:
        try:
            api = self.client()
        except ValueError:  # the certificate file is still empty
            return False
        try:
            api.request("GET", "/readyz")
            return api.get("v1", "Service", "default", "kubernetes") is not None
        except ApiError:
            return False
        finally:
            api.close()


def _audit_policy(reads: bool) -> dict[str, object]:
    rules = [
        {"level": "None", "users": ["system:apiserver", _CONTROLLER_MANAGER]},
        *([] if reads else [{"level": "None", "verbs": ["get", "list", "watch"]}]),
        {"level": "Metadata"},
    ]
    return {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": rules}


def _signing_key() -> str:
    """A P-256 private key (RFC 5915). It is one random number in a fixed frame, so it needs no crypto library."""
    number = (secrets.randbits(255) | 1).to_bytes(32, "big")
    der = bytes.fromhex("30310201010420") + number + bytes.fromhex("a00a06082a8648ce3d030107")
    label = "EC PRIVATE KEY"
    return f"-----BEGIN {label}-----\n{base64.encodebytes(der).decode()}-----END {label}-----\n"
