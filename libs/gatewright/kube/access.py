"""An API server's address and the credentials for it, held in memory."""

import math
import ssl
import tempfile
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from multidict import CIMultiDict

from gatewright.kube.errors import AccessError
from gatewright.model.objects import Json


class _Tls(ssl.SSLContext):
    """Holds `tls-server-name` itself, since the SOCKS connector drops a request's server name."""

    server_name = ""

    def wrap_bio(self, *args: Any, server_hostname: Any = None, **more: Any) -> ssl.SSLObject:
        return super().wrap_bio(*args, server_hostname=self.server_name or server_hostname, **more)  # type: ignore[misc]


@dataclass(frozen=True)
class Access:
    server: str
    ca: bytes = b""
    insecure: bool = False
    server_name: str = ""
    proxy: str = field(default="", repr=False)
    certificate: bytes = b""
    key: bytes = field(default=b"", repr=False)
    token: str = field(default="", repr=False)
    impersonate: str = ""
    impersonate_uid: str = ""
    impersonate_groups: tuple[str, ...] = ()
    impersonate_extra: tuple[tuple[str, tuple[str, ...]], ...] = ()
    lifetime: float = math.inf  # seconds until it should be read again

    @property
    def connection(self) -> tuple[object, ...]:
        """What open connections depend on. A new token needs no new ones."""
        return self.server, self.ca, self.insecure, self.server_name, self.proxy, self.certificate, self.key

    def headers(self, more: Mapping[str, str] | None = None) -> CIMultiDict[str]:
        pairs = [
            ("Authorization", self.token and f"Bearer {self.token}"),
            ("Impersonate-User", self.impersonate),
            ("Impersonate-Uid", self.impersonate_uid),
            *(("Impersonate-Group", group) for group in self.impersonate_groups),
            *(
                (f"Impersonate-Extra-{quote(key, safe='')}", v)
                for key, values in self.impersonate_extra
                for v in values
            ),
        ]
        return CIMultiDict([(name, value) for name, value in pairs if value], **(more or {}))

    def tls(self) -> ssl.SSLContext:
        try:
            context = _Tls(ssl.PROTOCOL_TLS_CLIENT)
            context.server_name = self.server_name
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # the CA may be an intermediate
            if self.insecure:
                context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            elif self.ca:
                context.load_verify_locations(cadata=self.ca.decode("ascii", "ignore"))
            else:
                context.load_default_certs()
            if self.certificate:
                # The ssl module reads keys from files only.
                with tempfile.NamedTemporaryFile(buffering=0) as pair:
                    pair.write(self.certificate + b"\n" + self.key)
                    context.load_cert_chain(pair.name, password="")
        except (OSError, ValueError) as error:
            raise AccessError(f"a certificate or key for {self.server} is unusable: {error}", "Replace it.") from None
        return context

    def as_kubeconfig(self) -> Json:
        """A self-contained kubeconfig, so that Helm reaches exactly the cluster that we do."""
        cluster = {
            "server": self.server,
            "certificate-authority-data": "" if self.insecure else b64encode(self.ca).decode(),
            "insecure-skip-tls-verify": self.insecure,
            "tls-server-name": self.server_name,
            "proxy-url": self.proxy,
        }
        user = {
            "token": self.token,
            "client-certificate-data": b64encode(self.certificate).decode(),
            "client-key-data": b64encode(self.key).decode(),
            "as": self.impersonate,
            "as-uid": self.impersonate_uid,
            "as-groups": list(self.impersonate_groups),
            "as-user-extra": {key: list(values) for key, values in self.impersonate_extra},
        }
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "target",
            "contexts": [{"name": "target", "context": {"cluster": "target", "user": "target"}}],
            "clusters": [{"name": "target", "cluster": {key: value for key, value in cluster.items() if value}}],
            "users": [{"name": "target", "user": {key: value for key, value in user.items() if value}}],
        }
