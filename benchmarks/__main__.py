"""Measure Gatewright beside other controllers on a real API server. Exits 1 if a scenario could not be measured."""

import argparse
import os
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import orjson

from benchmarks import schedule, usage
from benchmarks.contenders import OURS, Contender
from benchmarks.report import markdown
from benchmarks.results import Results
from benchmarks.stage import CRD_SETS, Stage
from benchmarks.turn import Bench
from gatewright.model.errors import GatewrightError
from gatewright.model.settings import Settings
from tests.rig import charts, crds

_UPGRADES = "upgrades"
_SCENARIOS = (*schedule.SCENARIOS, _UPGRADES)
_SHAPES = dict(zip(("all", "separate"), OURS, strict=True))


def main() -> int:
    options = _parser().parse_args()
    helm_peers, olm_peers = dict(options.peer), dict(options.olm_peer)
    peers = [Contender(name, helm_peers.get(name, ()), olm_peers.get(name, ())) for name in helm_peers | olm_peers]
    ours = [Contender(_SHAPES[shape], settings=tuple(options.set)) for shape in options.shapes if shape != "none"]
    contenders = [*peers, *ours]
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)  # for the fleet

    results = Results(options.json)
    results.about = _about(options)
    options.json.parent.mkdir(parents=True, exist_ok=True)
    results.end_turn()
    for warning in _warnings(results.about):
        results.say(f"WARNING: {warning}")
    folder = Path(tempfile.mkdtemp(prefix="gatewright-bench-"))
    try:
        if scenarios := [each for each in options.only if each != _UPGRADES]:
            with Stage(folder / "cluster") as stage:
                stage.become_openshift()
                store = charts.chart_store(folder / "charts")
                runs = options.runs, options.long_runs, options.separate_runs or max(options.runs, options.long_runs)
                bench = Bench(stage, folder, store, results, *runs, options.quiet_seconds, options.clusters)
                schedule.run(bench, contenders, scenarios)
        if _UPGRADES in options.only:
            _measure_upgrades(results, folder / "upgrades.json")
    except KeyboardInterrupt:
        results.fail("interrupted")
    finally:
        results.end_turn()
        print(markdown(results, [contender.name for contender in contenders]))
        for warning in _warnings(results.about):
            print(f"\nWarning: {warning}")
        if options.keep or results.failures:
            results.say(f"logs are in {folder}")
        else:
            shutil.rmtree(folder)
    results.say(f"samples are in {options.json}")
    return 1 if results.failures else 0


def _measure_upgrades(results: Results, samples: Path) -> None:
    """They need a node of their own. Without root or Istio's programs the script says why it skips."""
    script = Path(__file__).parents[1] / "tests/traffic/run"
    done = subprocess.run(
        [script, "benchmark"], env=os.environ | {"GATEWRIGHT_SAMPLES": str(samples)}, stdout=sys.stderr
    )
    if samples.exists():
        results.samples |= orjson.loads(samples.read_bytes())["samples"]
    if done.returncode:
        results.fail(_UPGRADES)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add, long = parser.add_argument, ", ".join(schedule.LONG)
    peer: dict[str, Any] = {"type": _peer, "action": "append", "default": [], "metavar": "NAME=COMMAND"}
    add("--peer", **peer, help="a controller in Helm mode that reads KUBECONFIG; targets refer to the first")
    add("--olm-peer", **peer, help="the same in OLM mode")
    add("--runs", type=_positive, default=5, help="samples of each figure (default: 5)")
    add("--long-runs", type=_positive, default=1, help=f"the same for {long} (default: 1)")
    add("--separate-runs", type=_positive, help="fewer turns for separate processes, which are slow to start")
    scenarios: dict[str, Any] = {"choices": _SCENARIOS, "default": _SCENARIOS, "metavar": "SCENARIO"}
    add("--only", nargs="+", **scenarios, help=f"some of: {', '.join(_SCENARIOS)}")
    add("--shapes", nargs="+", choices=[*_SHAPES, "none"], default=list(_SHAPES), help="how to run Gatewright")
    add("--set", type=_setting, action="append", default=[], metavar="NAME=VALUE", help="a setting for Gatewright")
    add("--clusters", type=_several, default=200, help="hosted clusters in the fleet (default: %(default)s)")
    add("--quiet-seconds", type=float, default=1, help="rest that ends a step (default: 1)")
    add("--json", type=Path, default=Path("build/benchmark.json"), help="where samples go (default: %(default)s)")
    add("--keep", action="store_true", help="keep the logs, as after a failure")
    return parser


def _peer(text: str) -> tuple[str, tuple[str, ...]]:
    name, _, command = text.partition("=")
    words = shlex.split(command)
    if not name or not words or name in (*OURS, "floor"):
        raise argparse.ArgumentTypeError("must read NAME=COMMAND, with a name of its own")
    if not shutil.which(words[0]):
        raise argparse.ArgumentTypeError(f"{words[0]} is not a program")
    return name, tuple(words)


def _setting(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if name not in Settings.model_fields or not value:
        raise argparse.ArgumentTypeError("must read NAME=VALUE, as in heartbeat_seconds=30")
    return name, value


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be a whole number from 1 up")
    return int(text)


def _several(text: str) -> int:
    if not text.isdecimal() or int(text) < 3:
        raise argparse.ArgumentTypeError("must be a whole number from 3 up")
    return int(text)


def _about(options: argparse.Namespace) -> dict[str, object]:
    before = usage.machine_seconds()
    time.sleep(1)
    return {
        "cores": os.cpu_count(),
        "busyCoresBefore": round(usage.machine_seconds() - before, 2),
        "python": sys.version.split()[0],
        "officialChart": charts.official_store() is not None,
        "realCrds": all(map(crds.are_real, (*CRD_SETS, "sail"))),
        "changedSettings": [name for name, _ in options.set],
        "quietSeconds": options.quiet_seconds,
    }


def _warnings(about: dict[str, object]) -> list[str]:
    checks = {
        "other programs were using the machine": float(str(about["busyCoresBefore"])) < 0.2,
        "this is the sample chart; name a store of Istio's charts in GATEWRIGHT_TEST_CHARTS": about["officialChart"],
        "the CRDs are stand-ins; see GATEWRIGHT_TEST_SHARED in docs/testing.md": about["realCrds"],
        f"these settings are not the defaults: {about['changedSettings']}": not about["changedSettings"],
    }
    return [warning for warning, fine in checks.items() if not fine]


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (GatewrightError, LookupError, OSError) as error:
        sys.exit(f"The benchmark cannot run: {error}")
