"""Reads a configuration with kubernetes-asyncio. Import this late: the library loads every API model, 38 MiB."""

import os
from base64 import b64decode
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import ConfigException, load_incluster_config
from kubernetes_asyncio.config.kube_config import ConfigNode, FileOrData, KubeConfigLoader

from gatewright.kube.access import Access
from gatewright.kube.proxy import proxy_for
from gatewright.model.formats.yamltext import load_one
from gatewright.model.objects import Json

__all__ = ["ConfigException", "Context", "pod_access"]

_SECTIONS = {"clusters": "cluster", "users": "user", "contexts": "context"}


def pod_access() -> Access:
    load_incluster_config(pod := Configuration(), try_refresh_token=False)
    token = pod.api_key["BearerToken"].removeprefix("Bearer ").strip()
    return Access(server=str(pod.host), ca=Path(str(pod.ssl_ca_cert)).read_bytes(), token=token)


class Context(KubeConfigLoader):
    """One context of some kubeconfigs, given by their paths. Nothing is read or run until it is asked for."""

    def __init__(self, texts: Mapping[str, bytes], name: str | None = None) -> None:
        super().__init__(_merged(texts), name or None)
        self._cluster_node: ConfigNode = self._cluster  # type: ignore[assignment]
        self._user_node = self._user or ConfigNode("user", {}, "")
        self.cluster, self.user = self._cluster_node.value, self._user_node.value
        self.user_file = Path(str(self._user_node.path))

    def access(self) -> Access:
        """In place of `load_and_set`: see the tests of the loader in test_client_library.py."""
        cluster, user = self.cluster, self.user
        url = urlsplit(server := str(cluster.get("server", "")).rstrip("/"))
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or url.username:
            raise ValueError("its context has no server URL")
        token = _material(self._user_node, "tokenFile").decode().strip() or str(user.get("token", "")).strip()
        if not token.isprintable():
            raise ValueError("its token has control characters")
        extra = dict(user.get("as-user-extra", {}))
        return Access(
            server=server,
            ca=_material(self._cluster_node, "certificate-authority"),
            insecure=cluster.get("insecure-skip-tls-verify") is True,
            server_name=str(cluster.get("tls-server-name", "")),
            proxy=proxy_for(server, str(cluster.get("proxy-url", ""))),
            certificate=_material(self._user_node, "client-certificate"),
            key=_material(self._user_node, "client-key"),
            token=token,
            impersonate=str(user.get("as", "")),
            impersonate_uid=str(user.get("as-uid", "")),
            impersonate_groups=tuple(map(str, user.get("as-groups", ()))),
            impersonate_extra=tuple((str(key), tuple(map(str, values))) for key, values in extra.items()),
        )


def _material(node: ConfigNode, field: str) -> bytes:
    return b64decode(FileOrData(node, field, file_base_path=os.path.dirname(str(node.path))).as_data() or "")


def _merged(texts: Mapping[str, bytes]) -> Json:
    """The first file to set a thing wins. See test_the_librarys_merger_reads_files_unlike_kubectl."""
    current, nodes = None, {section: dict[str, ConfigNode]() for section in _SECTIONS}
    for path, text in texts.items():
        document = load_one(text) or {}
        current = current or document.get("current-context")
        for section, field in _SECTIONS.items():
            for entry in document.get(section) or ():
                given = {key: value for key, value in (entry.get(field) or {}).items() if value}
                nodes[section].setdefault(entry["name"], ConfigNode(field, {"name": entry["name"], field: given}, path))
    return {section: list(named.values()) for section, named in nodes.items()} | {"current-context": current}
