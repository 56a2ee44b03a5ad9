"""Filling the chart store from a Helm repository, an OCI registry and folders, all on this machine."""

import asyncio
import base64
import functools
import http.server
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import urllib.request

import pytest

from gatewright.helm.pull import PullError, pull, pull_gateway_api
from gatewright.helm.runner import Helm
from gatewright.helm.store import ChartStore, StoreError
from gatewright.model.formats.gateway_api import BUNDLE_VERSION, CHANNEL, RELEASE_FILE, STANDARD
from gatewright.model.objects import merge
from gatewright.sandbox import tools
from gatewright.sandbox.crds import stand_ins
from gatewright.sandbox.sample import write_sample_store
from gatewright.sandbox.services import clean_environment, gatewright_command
from tests.rig import tls, wait_for

VERSIONS = ("v1.30.2", "v1.30.10", "v1.30.11-rc.0", "v1.31.0")
REMOTE = "http://charts.test"


@pytest.fixture(scope="module", autouse=True)
def _helm_on_path():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{tools.ensure(['helm'])['helm'].parent}{os.pathsep}{os.environ['PATH']}")
        yield


def helm(*arguments):
    subprocess.run(["helm", *arguments], check=True, capture_output=True)


@pytest.fixture(scope="module")
def published(tmp_path_factory, _helm_on_path):
    """A Helm repository's folder. Its charts are the sample without its mark, packed as Istio packs its own."""
    sources, folder = write_sample_store(tmp_path_factory.mktemp("sources"), VERSIONS), tmp_path_factory.mktemp("repo")
    for version in VERSIONS:
        entry = sources / version
        (entry / "base/files").mkdir(parents=True)
        crds = "---\n".join(path.read_text() for path in sorted((entry / "crds").iterdir()))
        (entry / "base/files/crd-all.gen.yaml").write_text(crds)
        for name in ("istiod", "base"):
            (entry / name / "Chart.yaml").write_text(f"apiVersion: v2\nname: {name}\nversion: {version[1:]}\n")
    helm("package", "-d", folder, *sources.glob("*/istiod"), *sources.glob("*/base"))
    helm("repo", "index", folder)
    return folder


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        if server.login and self.headers["Authorization"] != "Basic " + base64.b64encode(server.login).decode():
            return self.send_error(401)
        self.path = self.path.removeprefix(REMOTE)  # as a proxy, it is that host too
        if self.path.startswith("/moved/") or self.path.startswith("/v2/"):
            self.send_response(307)
            self.send_header("Location", server.moved_to + self.path.removeprefix("/moved"))
            self.send_header("Content-Length", "0")
            return self.end_headers()
        if "base-" in self.path:
            server.before_base()
        super().do_GET()
        return server.finished.append(self.path)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def repository(published, tmp_path):
    folder = shutil.copytree(published, tmp_path / "served/charts")
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=folder.parent)
    ) as server:
        server.folder, server.requests, server.login, server.before_base = folder, [], None, lambda: None
        server.finished = []
        server.url = f"http://127.0.0.1:{server.server_port}/charts"
        server.handle_error = lambda *_: None  # clients hang up on purpose
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def store(tmp_path):
    return ChartStore(tmp_path / "store")


def contents(store):
    return sorted(os.listdir(store.folder)) if store.folder.exists() else []


async def assert_usable(store, version):
    chart = store.chart(version)
    assert (len(chart.crds()), chart.sample) == (3, False)
    objects = await Helm({}, "ns", "release").render(chart, {}, upgrade=False)
    deployment = next(obj for obj in objects if obj["kind"] == "Deployment")
    assert deployment["spec"]["template"]["spec"]["containers"][0]["image"].endswith(f":{version[1:]}")


async def test_an_alias_pulls_the_newest_stable_patch_once(repository, store):
    steps = []
    pulled = await pull("1.30-latest", store, repository.url, progress=lambda *step: steps.append(step))
    assert (pulled.version, pulled.fetched, contents(store)) == ("v1.30.10", True, ["v1.30.10"])
    assert ("Downloading base v1.30.10", 0, None) in steps
    assert all(path.stat().st_mode & 0o004 for path in store.folder.rglob("*"))
    await assert_usable(store, "v1.30.10")

    repository.requests.clear()
    assert not (await pull("v1.30.10", store, repository.url)).fetched
    assert not (await pull("v1.30-latest", store, repository.url)).fetched
    assert repository.requests == ["/charts/index.yaml"]


async def test_the_sample_and_damage_are_replaced_but_never_by_a_failed_pull(repository, store):
    write_sample_store(store.folder, ["v1.31.0"])
    assert (await pull("v1.31.0", store, repository.url)).fetched
    (store.folder / "v1.31.0/base.tgz").write_bytes(b"damaged")
    assert (await pull("v1.31.0", ChartStore(store.folder), repository.url)).fetched
    (repository.folder / "base-1.31.0.tgz").unlink()
    with pytest.raises(PullError, match=r"base-1\.31\.0\.tgz : 404"):
        await pull("v1.31.0", store, repository.url, force=True)
    assert contents(store) == ["v1.31.0"]
    await assert_usable(store, "v1.31.0")


def index(*names):
    entries = {name: [{"name": name, "version": "1.31.0", "urls": ["index.yaml"]}] for name in names}
    return json.dumps({"apiVersion": "v1", "entries": entries}).encode()


@pytest.mark.parametrize(
    ("asked", "name", "content", "message"),
    [
        ("v1.30.3", "other", b"", "has no Istio v1.30.3. Choose one of: v1.30.11-rc.0, v1.30.10, v1.30.2.$"),
        ("v1.31.0", "base-1.31.0.tgz", b"half", "does not match the digest"),
        ("v1.31.0", "index.yaml", b"<html>Please log in</html>", "cannot pull the index"),
        ("v1.31.0", "index.yaml", index("istiod"), "no base chart"),
        ("v1.31.0", "index.yaml", index("istiod", "base"), "gzip"),
        ("v1.31.0", "istiod-1.31.0.tgz", 33 * 2**20, "larger than 32 MiB"),
    ],
    ids=["version", "digest", "page", "no base", "no archive", "large"],
)
async def test_a_bad_repository_is_named_and_leaves_nothing(repository, store, asked, name, content, message):
    path = repository.folder / name
    os.truncate(path, content) if isinstance(content, int) else path.write_bytes(content)
    with pytest.raises(PullError, match=message):
        await pull(asked, store, repository.url)
    assert contents(store) == []


def test_helm_alone_checks_neither_digest_nor_size(repository, tmp_path, monkeypatch):
    monkeypatch.setenv("HELM_CACHE_HOME", str(tmp_path / "cache"))
    os.truncate(repository.folder / "base-1.31.0.tgz", 33 * 2**20)
    helm("pull", "base", f"--repo={repository.url}", "--version=1.31.0", f"--destination={tmp_path}")
    assert (tmp_path / "base-1.31.0.tgz").stat().st_size == 33 * 2**20


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits Helm's memory")
async def test_helm_is_stopped_before_a_huge_answer_ends(repository, store):
    os.truncate(repository.folder / "index.yaml", 2**31)
    with pytest.raises(PullError, match="larger than 32 MiB"):
        await pull("v1.31.0", store, repository.url)
    assert repository.finished == []


async def test_a_bad_source_or_store_is_named(store, tmp_path, published):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        for scheme in ("http", "oci"):
            with pytest.raises(PullError, match=r"took more than 0\.5 s"):
                await pull("v1.31.0", store, f"{scheme}://{address}/x", timeout=0.5)
    for source, message in {
        f"http://me:hunter2@{address}": "cannot pull the index.*connection refused",
        f"oci://{address}/x": "connection refused",
        f"oci://me:hunter2@{address}/x": "helm registry login",
        f"ftp://me:hunter2@{address}": "not a chart source",
        f"me:hunter2@{address}/charts": "not a folder",
        "http://me:hunter2/x@127.0.0.1": "not a valid address",
        "": "not a chart source",
        str(tmp_path): "has no Istio v1.31.0",
    }.items():
        with pytest.raises(PullError, match=message) as refused:
            await pull("v1.31.0", store, source)
        assert "hunter2" not in str(refused.value)
    store.folder.touch()
    with pytest.raises(StoreError, match="cannot write"):
        await pull("v1.31.0", store, str(published))


async def test_credentials_in_the_address_are_used_and_never_shown(repository, store):
    repository.login = b"me:hunter@2"
    with pytest.raises(PullError, match=r"401 Unauthorized.*USER:PASSWORD") as refused:
        await pull("v1.31.0", store, repository.url.replace("//", "//me:hunter2@"))
    assert "hunter" not in str(refused.value)
    assert (await pull("v1.31.0", store, repository.url.replace("//", "//me:hunter%402@"))).fetched


async def test_a_lone_token_in_the_address_is_used_and_never_shown(repository, store):
    repository.login = b"hunter2:"
    with pytest.raises(PullError, match="401") as refused:
        await pull("v1.31.0", store, repository.url.replace("//", "//hunter3@"))
    assert "hunter" not in str(refused.value)
    assert (await pull("v1.31.0", store, repository.url.replace("//", "//hunter2@"))).fetched


async def test_credentials_do_not_go_to_another_host_that_the_index_names(repository, store):
    repository.login = b"me:hunter2"
    helm("repo", "index", repository.folder, "--url", repository.url.replace("127.0.0.1", "localhost"))
    with pytest.raises(PullError, match=r"localhost.*401"):
        await pull("v1.31.0", store, repository.url.replace("//", "//me:hunter2@"))


async def test_the_gateway_api_comes_by_the_same_rules(repository, remote, store):
    notes = {CHANNEL: STANDARD, BUNDLE_VERSION: "v1.5.1"}
    crd = stand_ins(["gateway.networking.k8s.io"])[0]
    (repository.folder / "v1.5.1").mkdir()
    (repository.folder / "v1.5.1" / RELEASE_FILE).write_text(
        json.dumps(merge(crd, {"metadata": {"annotations": notes}}))
    )
    get = functools.partial(pull_gateway_api, "v1.5.1", store, timeout=60, progress=lambda *_: None, plain_http=False)
    repository.login = b"me:hunter2"
    source = repository.url.replace("//", "//me:hunter2@")
    with pytest.raises(PullError, match="is plain HTTP"):
        await get(source.replace("/charts", "/moved/charts"))
    assert [each["metadata"]["name"] for each in (await get(source)).crds()] == [crd["metadata"]["name"]]


@pytest.fixture
def remote(repository, monkeypatch):
    """Makes the repository the proxy for plain HTTP, so that `REMOTE` leads to it and no further."""
    for name in ("http_proxy", "https_proxy", "no_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("HTTP_PROXY", repository.url.removesuffix("/charts"))
    repository.moved_to = REMOTE
    return lambda: [path for path in repository.requests if path.startswith(REMOTE)]


@pytest.mark.parametrize("way", ["its address", "a redirect", "the index"])
async def test_plain_http_beyond_loopback_is_refused_unless_allowed(repository, remote, store, way):
    source = {"its address": f"{REMOTE}/charts", "a redirect": repository.url.replace("/charts", "/moved/charts")}
    if way == "the index":
        helm("repo", "index", repository.folder, "--url", f"{REMOTE}/charts")
    with pytest.raises(PullError, match=f"{REMOTE}/charts/.* is plain HTTP.*--plain-http"):
        await pull("v1.31.0", store, source.get(way, repository.url))
    assert (remote(), contents(store)) == ([], [])
    assert (await pull("v1.31.0", store, source.get(way, repository.url), plain_http=True)).fetched
    assert remote()


async def test_a_host_that_goes_around_the_proxy_is_no_exception(repository, remote, store, tmp_path, monkeypatch):
    here = "0.0.0.0"  # this machine, but no loopback to Go or to us

    class Moved(tls.Handler):
        def do_GET(self):
            self.send_response(307)
            self.send_header("Location", repository.url.replace("127.0.0.1", here) + self.path)
            self.end_headers()

    tls.issue(tmp_path, "front", None, f"subjectAltName=IP:{here}")
    for name, value in {
        "HTTPS_PROXY": "127.0.0.1:0",
        "NO_PROXY": here,
        "SSL_CERT_FILE": tmp_path / "front.crt",
    }.items():
        monkeypatch.setenv(name, str(value))
    with tls.https_server(tmp_path, "front", Moved) as address:
        with pytest.raises(PullError, match=f"http://{here}.* is plain HTTP"):
            await pull("v1.31.0", store, address.replace("127.0.0.1", here))
        assert repository.requests == []
        assert (await pull("v1.31.0", store, address.replace("127.0.0.1", here), plain_http=True)).fetched


async def test_a_registry_cannot_send_helm_to_plain_http(repository, remote, store):
    with pytest.raises(PullError, match=f"{REMOTE}/v2/.* is plain HTTP"):
        await pull("v1.31.0", store, f"oci://127.0.0.1:{repository.server_port}/charts")
    assert remote() == []


async def test_a_redirect_on_loopback_is_followed_but_not_for_ever(repository, store):
    source = repository.url.replace("/charts", "/moved/charts")
    repository.moved_to = "/moved"
    with pytest.raises(PullError, match="stopped after 10 redirects"):
        await pull("v1.31.0", store, source)
    repository.moved_to = ""
    assert (await pull("v1.31.0", store, source)).fetched


async def test_two_pulls_at_once_make_one_whole_entry(repository, store):
    seen = []
    repository.before_base = threading.Barrier(2, lambda: seen.append(store.versions()), timeout=60).wait
    await asyncio.gather(*(pull("v1.31.0", store, repository.url) for _ in range(2)))
    assert (seen, contents(store)) == ([[]], ["v1.31.0"])
    await assert_usable(store, "v1.31.0")


async def test_each_kind_of_folder_is_a_source(published, tmp_path):
    first = ChartStore(tmp_path / "first")
    await pull("v1.30-latest", first, str(published))
    release = tmp_path / "istio-1.30.10/manifests/charts"
    for name in ("base", "istiod"):
        shutil.unpack_archive(published / f"{name}-1.30.10.tgz", release)
    (release / "istio-control").mkdir()
    (release / "istiod").rename(release / "istio-control/istio-discovery")
    for number, source in enumerate([first.folder.as_uri(), first.folder / "v1.30.10", release.parents[1]]):
        store = ChartStore(tmp_path / f"store-{number}")
        await pull("v1.30-latest", store, str(source))
        await assert_usable(store, "v1.30.10")


async def test_istios_own_charts_survive_a_pull(official_charts, store):
    pulled = await pull("v1.30.3", store, str(official_charts))
    assert pulled.chart.crd_summaries() == ChartStore(official_charts).chart("v1.30.3").crd_summaries()
    assert len(pulled.chart.crds()) == 15


@pytest.fixture
def registry(published, tmp_path):
    program = shutil.which("docker-registry") or pytest.skip("needs docker-registry, a Debian package, on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    storage = {"filesystem": {"rootdirectory": str(tmp_path / "registry")}}
    (tmp_path / "registry.yaml").write_text(
        json.dumps({"version": "0.1", "http": {"addr": address}, "storage": storage})
    )
    with subprocess.Popen(
        [program, "serve", tmp_path / "registry.yaml"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            wait_for(lambda: urllib.request.urlopen(f"http://{address}/v2/").read())
            for archive in published.glob("*.tgz"):
                helm("push", "--plain-http", archive, f"oci://{address}/istio/charts")
            yield f"oci://{address}/istio/charts"
        finally:
            server.terminate()


async def test_an_oci_registry_is_a_source(registry, store):
    assert (await pull("v1.30-latest", store, registry)).version == "v1.30.10"
    await pull("v1.30.11-rc.0", store, registry + "/", plain_http=True)
    for missing in ("v1.30.3", "v1.29-latest"):
        with pytest.raises(PullError, match=f"cannot pull istiod {missing}"):
            await pull(missing, store, registry, plain_http=True)
    assert contents(store) == ["v1.30.10", "v1.30.11-rc.0"]
    await assert_usable(store, "v1.30.10")


def charts_command(store, repository, *arguments, **variables):
    settings = {"GATEWRIGHT_CHARTS": str(store.folder), "GATEWRIGHT_CHART_SOURCE": repository.url}
    settings |= {"GATEWRIGHT_ISTIO_VERSION": "v1.30-latest"} | variables
    command = [*gatewright_command(), "charts", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    hear_ctrl_c = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    return subprocess.Popen(command, env=clean_environment() | settings, preexec_fn=hear_ctrl_c, **pipes)


def test_the_commands_pull_and_list(repository, store):
    def charts(*arguments):
        process = charts_command(store, repository, *arguments)
        return *process.communicate(timeout=90), process.returncode

    assert "gatewright charts pull" in charts("list")[0]
    output, progress, code = charts("pull", "v1.30-latest", "1.31.0")
    assert (code, "Pulled Istio v1.30.10" in output, "Downloading istiod v1.31.0" in progress) == (0, True, True)
    _, error, code = charts("pull", "newest")
    assert (code, error.count("\n"), "not an Istio version" in error) == (1, 1, True)

    write_sample_store(store.folder, ["v1.30.1", "v1.29.0"])
    (store.folder / "v1.29.0/istiod/values.yaml").write_text("[")
    items = json.loads(charts("list", "-o", "json")[0])["items"]
    assert [(item["version"], item["alias"], item["selected"], item["sample"], item["crds"]) for item in items] == [
        ("v1.31.0", "v1.31-latest", False, False, 3),
        ("v1.30.10", "v1.30-latest", True, False, 3),
        ("v1.30.1", "", False, True, 3),
        ("v1.29.0", "v1.29-latest", False, False, 0),
    ]
    table = charts("list")[0]
    assert "sample" in table
    assert "not valid YAML" in table


@pytest.mark.slow
def test_the_flag_or_the_setting_allows_plain_http(repository, remote, store):
    def code(*arguments, **variables):
        variables |= {"HTTP_PROXY": os.environ["HTTP_PROXY"]}
        process = charts_command(store, repository, "pull", *arguments, f"--from={REMOTE}/charts", **variables)
        process.communicate(timeout=90)
        return process.returncode

    assert (code("v1.31.0"), code("v1.31.0", "--plain-http")) == (1, 0)
    assert code("v1.30.2", GATEWRIGHT_CHART_PLAIN_HTTP="true") == 0


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_an_interrupted_pull_leaves_no_entry(repository, store, how):
    halfway, ended = threading.Event(), threading.Event()
    repository.before_base = lambda: (halfway.set(), ended.wait(90))
    process = charts_command(store, repository, "pull", "v1.31.0")
    try:
        assert halfway.wait(90)
    finally:
        process.send_signal(how)
        error = process.communicate(timeout=90)[1]
        ended.set()
    assert (process.returncode != 0, "Traceback" in error, store.versions()) == (True, False, [])
    assert how == signal.SIGKILL or contents(store) == []
    assert asyncio.run(pull("v1.31.0", store, repository.url)).fetched
