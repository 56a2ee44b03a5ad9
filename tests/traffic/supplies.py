"""Where Istio's charts, images and programs come from. `check` and `fetch` print what is lacking, if anything."""

import os
import subprocess
import sys
from pathlib import Path

from gatewright.helm.store import ChartStore
from gatewright.sandbox import tools
from gatewright.sandbox.services import gatewright_command
from tests.deployment.supplies import CACHE
from tests.rig import crds

VERSIONS = tuple(os.environ.get("GATEWRIGHT_TEST_ISTIO_VERSIONS", "v1.30.3 v1.31.0-rc.0").split())
IMAGES = ("pilot", "proxyv2")
PROGRAMS = ("pilot-discovery", "pilot-agent", "envoy", "envoy_bootstrap.json")
CONFORMANCE_PROGRAMS = ("conformance.test", "echo-basic")
SAIL_FILES = ("sail-operator", "manifests/sailoperator.clusterserviceversion.yaml")

_PUBLIC_HUB = "docker.io/istio"


def _folder(variable):
    return Path(os.environ[variable]).absolute() if os.environ.get(variable) else None


def programs():
    """Holds `<version>/<program>`. None where images are pulled."""
    return _folder("GATEWRIGHT_TEST_ISTIO")


def conformance_programs():
    return _folder("GATEWRIGHT_TEST_CONFORMANCE")


def sail():
    """Holds the operator's program and its bundle's manifests. None unless OLM's programs are given too."""
    return _folder("GATEWRIGHT_TEST_OLM") and _folder("GATEWRIGHT_TEST_SAIL")


def chart_store():
    return _folder("GATEWRIGHT_TEST_CHARTS") or CACHE / "istio-charts"


def archive(image, version):
    return CACHE / "istio-images" / _hub().replace(":", "-") / f"{image}-{version}.tar"


def _hub():
    return os.environ.get("GATEWRIGHT_TEST_ISTIO_HUB") or _PUBLIC_HUB


def _missing_charts():
    return [version for version in VERSIONS if version not in ChartStore(chart_store()).versions()]


def _missing_files(folder, names):
    return ", ".join(str(folder / name) for name in names if not (folder / name).is_file())


def check(suite):
    """What can be said to be lacking without a network."""
    offline = os.environ.get("GATEWRIGHT_CHART_PULL") == "never"
    if suite == "conformance" and not conformance_programs():
        return f"need GATEWRIGHT_TEST_CONFORMANCE to name a folder with {' and '.join(CONFORMANCE_PROGRAMS)}"
    if not programs() and offline and _hub() == _PUBLIC_HUB:
        return (
            "need Istio, and GATEWRIGHT_CHART_PULL=never rules out its public images. Name a folder of its programs "
            "with GATEWRIGHT_TEST_ISTIO, or a mirror with GATEWRIGHT_TEST_ISTIO_HUB"
        )
    if not crds.are_real("gateway-api"):
        return "need the real Gateway API CRDs, in crds/gateway-api of the folder that GATEWRIGHT_TEST_SHARED names"
    if _missing_charts() and offline and not _folder("GATEWRIGHT_TEST_CHARTS"):
        return f"need Istio's charts of {' and '.join(VERSIONS)}: set GATEWRIGHT_TEST_CHARTS to a chart store"

    # A folder that was named and is incomplete is a mistake, not a reason to skip.
    mistakes = [
        programs() and _missing_files(programs(), [f"{v}/{name}" for v in VERSIONS for name in PROGRAMS]),
        suite == "conformance" and _missing_files(conformance_programs(), CONFORMANCE_PROGRAMS),
        sail() and _missing_files(sail(), SAIL_FILES),
        _folder("GATEWRIGHT_TEST_CHARTS") and ", ".join(str(chart_store() / v / "istiod") for v in _missing_charts()),
    ]
    if any(mistakes):
        raise SystemExit(f"Missing: {', '.join(filter(None, mistakes))}. See docs/testing.md.")
    return ""


def fetch(_suite):
    for image, version in () if programs() else ((image, version) for image in IMAGES for version in VERSIONS):
        if not (saved := archive(image, version)).exists():
            saved.parent.mkdir(parents=True, exist_ok=True)
            partial, source = saved.with_suffix(".part"), f"{_hub()}/{image}:{version[1:]}"
            partial.unlink(missing_ok=True)
            plain = ["--src-tls-verify=false"] * _hub().startswith("127.0.0.1:")
            named = f"docker-archive:{partial}:localhost/published/{image}:{version[1:]}"
            if problem := _failure("skopeo", "copy", *plain, f"docker://{source}", named):
                return f"cannot pull {source} ({problem}). Name a folder of Istio's programs with GATEWRIGHT_TEST_ISTIO"
            partial.rename(saved)
    missing = _missing_charts()
    if missing and (problem := _failure(*gatewright_command(), "charts", "pull", *missing)):
        return f"cannot pull Istio's charts ({problem}). Name a chart store with GATEWRIGHT_TEST_CHARTS"
    return ""


def _failure(*command):
    env = os.environ | {"GATEWRIGHT_CHARTS": str(chart_store()), "PATH": tools.search_path()}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    return (" ".join(done.stderr.split())[-300:] or "it gave no reason") if done.returncode else ""


if __name__ == "__main__":
    print({"check": check, "fetch": fetch}[sys.argv[1]](sys.argv[2]))
