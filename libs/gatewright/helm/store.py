"""The chart store: a folder that holds, for each Istio version, the istiod chart and the Istio CRDs.

    <version>/istiod or istiod.tgz     the chart
    <version>/base or base.tgz         the official base chart, read for its CRDs; or else
    <version>/crds/*.yaml              the CRDs as plain files
    gateway-api/<version>/*.yaml       the Gateway API's CRDs of that release

Archives may also keep Helm's own name, such as istiod-1.30.3.tgz.
"""

import os
import re
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath

import orjson

from gatewright.model.errors import GatewrightError
from gatewright.model.formats.gateway_api import BUNDLE_VERSION, CHANNEL, STANDARD
from gatewright.model.formats.yamltext import YamlError, load_all, load_one
from gatewright.model.istio.release import CrdSummary, chart_defaults, is_sample
from gatewright.model.istio.versions import is_exact, normalize, sort_key
from gatewright.model.objects import Json, annotations_of

MAX_UNPACKED_BYTES = 32 * 2**20  # the official charts unpack to about 1 MiB each

_BASE_CRD_FILES = re.compile(r"files/crd-all\.gen\.yaml|crds/[^/]+\.ya?ml")
_DOCUMENT_START = re.compile(r"^---[ \t]*\r?$", re.MULTILINE)
DAMAGE = (
    *(OSError, EOFError, tarfile.TarError, zlib.error),
    *(ValueError, LookupError, TypeError, AttributeError, YamlError),
)


class StoreError(GatewrightError):
    """The chart store lacks an entry, or the entry cannot be read."""


class DamagedEntry(StoreError):
    def __init__(self, entry: Path, why: str, command: str) -> None:
        super().__init__(
            f"the chart store's entry {entry} cannot be used: {why}", f"Run `gatewright charts {command} {entry.name}`."
        )
        self.why = why


class _Entry:
    """An entry of the store that holds CRDs."""

    _group: str
    _command: str  # the subcommand of `gatewright charts` that pulls such an entry
    _without_crds: str

    def __init__(self, entry: Path, version: str) -> None:
        self.version = version
        self.entry = entry

    def crds(self) -> list[Json]:
        """The CRDs, sorted by name."""
        return [self.crd(name) for name in self._packed_crds]

    def crd(self, name: str) -> Json:
        unpacked: Json = orjson.loads(zlib.decompress(self._packed_crds[name]))
        return unpacked

    def crd_summaries(self) -> tuple[CrdSummary, ...]:
        return self._summaries

    @cached_property
    def _summaries(self) -> tuple[CrdSummary, ...]:
        with self._reading():
            return tuple(CrdSummary.of(self.crd(name)) for name in self._packed_crds)

    @cached_property
    def _packed_crds(self) -> dict[str, bytes]:
        """The CRDs as compressed JSON. Parsed ones take megabytes, and reading the YAML again would slow an install."""
        with self._reading():
            packed = ((str(crd["metadata"]["name"]), zlib.compress(orjson.dumps(crd), 1)) for crd in self._each_crd())
            return dict(sorted(packed))

    def _each_crd(self) -> Iterator[Json]:
        seen: set[str] = set()
        for text in self._crd_texts():
            # One document at a time keeps the parser's peak at that of the largest CRD.
            for document in (found for piece in _DOCUMENT_START.split(text) for found in load_all(piece)):
                if not isinstance(document, dict) or document.get("kind") != "CustomResourceDefinition":
                    continue
                name = str(document["metadata"]["name"])
                if name.endswith(f".{self._group}") and name not in seen:
                    seen.add(name)
                    yield document
        if not seen:
            raise ValueError(self._without_crds)

    def _crd_texts(self) -> Iterator[str]:
        raise NotImplementedError

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except DAMAGE as error:
            why = f"a CRD lacks the field {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
            raise DamagedEntry(self.entry, why, self._command) from error


class GatewayApiBundle(_Entry):
    """One release's standard channel. Whatever else its files hold is passed over."""

    _group, _command, _without_crds = "gateway.networking.k8s.io", "pull-gateway-api", "it has no Gateway API CRDs"

    def _each_crd(self) -> Iterator[Json]:
        for crd in super()._each_crd():
            notes = annotations_of(crd)
            if (found := (notes.get(CHANNEL), notes.get(BUNDLE_VERSION))) != (STANDARD, self.version):
                raise ValueError(f"{crd['metadata']['name']} is of the {found[0]} channel of {found[1]}")
            yield {key: value for key, value in crd.items() if key != "status"}

    def _crd_texts(self) -> Iterator[str]:
        return (path.read_text(encoding="utf-8-sig") for path in yaml_files(self.entry))


class Chart(_Entry):
    """One Istio version. Building it checks that the chart is istiod at the entry's version."""

    _group, _command, _without_crds = "istio.io", "pull", "it has no Istio CRDs, in a base chart or in crds/*.yaml"

    def __init__(self, entry: Path, version: str) -> None:
        super().__init__(entry, version)
        with self._reading():
            path = find_chart(entry, "istiod", version)
            if path is None:
                raise ValueError("it has no istiod chart")
            self.path: Path = path
            metadata = read_mapping(path, "Chart.yaml")
            found = f"{metadata.get('name')} {chart_version(metadata)}"
            if found != f"istiod {version}":
                raise ValueError(f"it holds the chart {found[:80]!r}")
        self.sample = is_sample(metadata)

    def __repr__(self) -> str:
        return f"Chart({self.version}, {self.path})"

    def defaults(self) -> Json:
        """The chart's default values, as users address them. Shared between callers: do not change it."""
        return self._defaults

    def check(self) -> None:
        """Read all that an install needs, so that damage shows now."""
        self.defaults()
        self.crd_summaries()

    @cached_property
    def _defaults(self) -> Json:
        with self._reading():
            return chart_defaults(read_mapping(self.path, "values.yaml"))

    def _crd_texts(self) -> Iterator[str]:
        if base := find_chart(self.entry, "base", self.version):
            texts = _read_files(base, _BASE_CRD_FILES)
            if texts:  # the Sail operator's copy of the base chart has none
                yield from texts
                return
        for path in yaml_files(self.entry / "crds"):
            yield path.read_text(encoding="utf-8-sig")


class ChartStore:
    def __init__(self, folder: Path) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self._charts: dict[str, tuple[tuple[object, ...], Chart]] = {}
        self._bundles: dict[str, tuple[object, GatewayApiBundle]] = {}

    def versions(self) -> list[str]:
        """The exact versions that have an istiod chart, oldest first. Opens no file."""
        try:
            names = os.listdir(self.folder)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise StoreError(
                f"the chart store {self.folder} cannot be read: {error.strerror}",
                "Correct its permissions, or set GATEWRIGHT_CHARTS to another folder.",
            ) from error
        versions = (name for name in names if name.startswith("v") and is_exact(name))
        return sorted((name for name in versions if find_chart(self.folder / name, "istiod", name)), key=sort_key)

    def chart(self, version: str) -> Chart:
        """The entry for an exact version. What it has parsed is kept until its files are replaced."""
        version = normalize(version)
        entry = self.folder / version
        path = find_chart(entry, "istiod", version)
        if path is None:
            self._charts.pop(version, None)
            raise StoreError(
                f"the chart store {self.folder} has no Istio {version}", f"Run `gatewright charts pull {version}`."
            )
        stamp = tuple(_stamp(part) for part in (entry, path, path / "Chart.yaml", path / "values.yaml", entry / "crds"))
        known = self._charts.get(version)
        if known is None or known[0] != stamp:
            known = self._charts[version] = (stamp, Chart(entry, version))
        return known[1]

    @property
    def gateway_api_folder(self) -> Path:
        return self.folder / "gateway-api"

    def gateway_api_versions(self) -> list[str]:
        """Oldest first."""
        return sorted((each.name for each in self.gateway_api_folder.glob("v*/") if is_exact(each.name)), key=sort_key)

    def gateway_api(self, version: str) -> GatewayApiBundle:
        """What it has parsed is kept until its files are replaced."""
        entry = self.gateway_api_folder / version
        stamp, known = list(map(_stamp, yaml_files(entry))), self._bundles.get(version)
        if known is None or known[0] != stamp:
            known = self._bundles[version] = (stamp, GatewayApiBundle(entry, version))
        return known[1]


def find_chart(folder: Path, name: str, version: str) -> Path | None:
    """The chart `name` in `folder`, unpacked or as an archive."""
    if os.path.isfile(folder / name / "Chart.yaml"):
        return folder / name
    archives = (folder / f"{name}.tgz", folder / f"{name}-{version.removeprefix('v')}.tgz")
    return next((path for path in archives if os.path.isfile(path)), None)


def yaml_files(folder: Path) -> list[Path]:
    files = (path for path in folder.glob("*") if path.suffix in (".yaml", ".yml"))
    return sorted(path for path in files if not path.name.startswith("."))


def chart_version(metadata: Json) -> str:
    return "v" + str(metadata.get("version")).removeprefix("v").partition("+")[0]


def read_mapping(chart: Path, name: str) -> Json:
    """A YAML file at the top of a chart."""
    texts = _read_files(chart, re.compile(re.escape(name)))
    if not texts:
        raise ValueError(f"{chart.name} has no {name}")
    content = load_one(texts[0]) or {}
    if not isinstance(content, dict):
        raise ValueError(f"{name} is not a mapping")
    return content


def _read_files(chart: Path, wanted: re.Pattern[str]) -> list[str]:
    """The texts whose path in the chart matches. An archive is read in memory and never unpacked."""
    if chart.is_dir():
        paths = sorted([*chart.glob("*"), *chart.glob("*/*")])
        matching = (path for path in paths if wanted.fullmatch(path.relative_to(chart).as_posix()))
        return [path.read_text(encoding="utf-8-sig") for path in matching]
    texts = []
    with tarfile.open(chart, "r:gz") as archive:
        for member in archive:
            if member.offset_data + member.size > MAX_UNPACKED_BYTES:
                raise ValueError(f"{chart.name} unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB")
            inner = "/".join(PurePosixPath(member.name).parts[1:])
            if member.isreg() and wanted.fullmatch(inner) and (content := archive.extractfile(member)):
                texts.append(content.read().decode("utf-8-sig"))
    return texts


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
