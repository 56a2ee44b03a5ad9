"""What an air-gapped build is given, served on loopback: Python wheels, a Helm release and a chart repository."""

import contextlib
import functools
import hashlib
import http.server
import shutil
import tarfile
import threading

import yaml

from gatewright.model.formats.gateway_api import VERSION_TO_PULL
from tests.deployment import supplies
from tests.deployment.shell import run
from tests.rig.gateway_api import write_release


class _QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def build_arguments(folder, store, versions):
    """The Dockerfile's arguments for a build from this mirror, which offers those versions of the chart store."""
    (folder / "wheels").symlink_to(supplies.wheels())
    _publish_helm(folder)
    _publish_charts(folder / "charts", store, versions)
    write_release(folder / "gateway-api", VERSION_TO_PULL)
    handler = functools.partial(_QuietHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield {
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": f"{url}/wheels/",
            "HELM_DOWNLOADS": url,
            "HELM_VERSION": "local",
            "ISTIO_CHART_SOURCE": f"{url}/charts",
            "GATEWAY_API_SOURCE": f"{url}/gateway-api",
        }
        server.shutdown()


def _publish_helm(folder):
    platform = "linux-" + run("dpkg", "--print-architecture").strip()
    archive = folder / f"helm-local-{platform}.tar.gz"
    with tarfile.open(archive, "w:gz", compresslevel=0, dereference=True) as tar:
        tar.add(supplies.program("helm"), f"{platform}/helm")
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    (folder / f"{archive.name}.sha256sum").write_text(f"{digest}  {archive.name}\n")


def _publish_charts(repository, store, versions):
    """Lays a chart store out as Istio publishes it: an istiod chart, and a base chart that holds the CRDs."""
    helm = supplies.program("helm")
    repository.mkdir()
    for version in versions:
        for name in ("istiod", "base"):
            if (archive := store / version / f"{name}.tgz").exists():
                shutil.copy(archive, repository / f"{name}-{version}.tgz")
                continue
            if not (source := store / version / name).exists():
                source = _base_chart(repository.parent / "base" / version, version, store / version / "crds")
            run(helm, "package", source, "--destination", repository)
    run(helm, "repo", "index", repository)


def _base_chart(chart, version, crds):
    (chart / "files").mkdir(parents=True)
    (chart / "Chart.yaml").write_text(yaml.safe_dump({"apiVersion": "v2", "name": "base", "version": version[1:]}))
    (chart / "files/crd-all.gen.yaml").write_text("\n---\n".join(crd.read_text() for crd in sorted(crds.iterdir())))
    return chart
