"""The files that one Helm run reads: the kubeconfig, values, the post-renderer's pins, and a chart from a record."""

import base64
import copy
import re
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import orjson
import yaml

from gatewright.helm.errors import HelmError
from gatewright.model.istio.release import Pin, Release, unpack_record
from gatewright.model.objects import Json

# Helm splits a plugin's command at spaces and expands `$` in it, so paths reach the plugin in variables.
_PLUGIN = "gatewright-pins"
_PLUGIN_VARIABLES = ("GATEWRIGHT_PINS_PYTHON", "GATEWRIGHT_PINS_SCRIPT", "GATEWRIGHT_PINS", "GATEWRIGHT_PINS_YAML")
_BARE_PYTHON = ("-I", "-S")
_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def to_yaml(value: Any) -> str:
    """JSON that is also YAML. Every string is quoted, so Helm cannot read `y` or `1e3` as something else."""
    try:
        text = orjson.dumps(value, option=orjson.OPT_NON_STR_KEYS).decode()
    except TypeError as error:
        raise HelmError(f"the values cannot be written as JSON: {error}", "Correct the extra Helm values.") from error
    return _NOT_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def write_private(path: Path, value: Any) -> Path:
    path.touch(mode=0o600)
    path.write_text(to_yaml(value), encoding="utf-8")
    return path


def write_kubeconfig(path: Path, kubeconfig: Json) -> None:
    """Helm parses this file twice for each object, so the long CA goes into a file of its own."""
    slim = copy.deepcopy(kubeconfig)
    for number, cluster in enumerate(entry["cluster"] for entry in slim["clusters"]):
        if authority := cluster.pop("certificate-authority-data", ""):
            cluster["certificate-authority"] = f"ca-{number}.pem"
            path.with_name(cluster["certificate-authority"]).write_bytes(base64.b64decode(authority))
    write_private(path, slim)


def write_post_renderer(folder: Path, pins: Sequence[Pin], *, as_plugin: bool) -> tuple[list[str], dict[str, str]]:
    """Helm's flags and environment for these pins. No file has to be executable, so `noexec` mounts do no harm."""
    for pin in pins:
        if not pin.pointer.startswith("/"):
            raise HelmError(f"{pin.pointer[:80]!r} is no JSON pointer to a field", "Write it as in /spec/replicas.")
    wire = [
        (
            pin.ref.kind,
            pin.ref.namespace or "",
            pin.ref.name,
            pin.pointer,
            None if pin.value is None else to_yaml(pin.value),
        )
        for pin in pins
    ]
    script, yaml_folder = Path(__file__).with_name("postrender.py"), Path(yaml.__file__).parents[1]
    paths = [sys.executable, str(script), str(write_private(folder / "pins.json", wire)), str(yaml_folder)]
    if not as_plugin:
        arguments = (f"--post-renderer-args={argument}" for argument in (*_BARE_PYTHON, *paths[1:]))
        return [f"--post-renderer={paths[0]}", *arguments], {}
    command, *references = (f"${{{name}}}" for name in _PLUGIN_VARIABLES)
    plugin = {
        "apiVersion": "v1",
        "type": "postrenderer/v1",
        "name": _PLUGIN,
        "version": "1.0.0",
        "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [{"command": command, "args": [*_BARE_PYTHON, *references]}]},
    }
    (folder / "plugins" / _PLUGIN).mkdir(parents=True)
    write_private(folder / "plugins" / _PLUGIN / "plugin.yaml", plugin)
    return [f"--post-renderer={_PLUGIN}"], dict(zip(_PLUGIN_VARIABLES, paths, strict=True))


def rebuild_chart(release: Release, target: Path) -> Path:
    """Write out the chart that a release record carries."""
    try:
        chart = unpack_record(release.payload)["chart"]
        if chart["metadata"].get("dependencies"):
            raise ValueError("it has subcharts, which a record leaves out")
        files = {
            entry["name"]: base64.b64decode(entry.get("data") or "")
            for entry in [*(chart.get("files") or []), *chart["templates"]]
        }
        files["Chart.yaml"] = to_yaml(chart["metadata"]).encode()
        files["values.yaml"] = to_yaml(chart.get("values") or {}).encode()
        if chart.get("schema"):
            files["values.schema.json"] = base64.b64decode(chart["schema"])
        files.pop(".helmignore", None)  # the record holds only the files that it let through
        for name, content in files.items():
            inner = PurePosixPath(name)
            if inner.is_absolute() or ".." in inner.parts:
                raise ValueError(f"the file {name[:80]!r} lies outside the chart")
            (target / inner).parent.mkdir(parents=True, exist_ok=True)
            (target / inner).write_bytes(content)
    except (ValueError, LookupError, TypeError, AttributeError, zlib.error) as error:
        raise HelmError(
            f"the chart in revision {release.helm_revision} of the Helm release cannot be rebuilt: {error}",
            f"Run `gatewright charts pull {release.version}`.",
        ) from error
    return target
