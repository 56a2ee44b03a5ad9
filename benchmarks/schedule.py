"""The order of a run. Contenders alternate, so that a slow minute of the machine falls on all of them."""

from collections.abc import Callable, Collection, Sequence

from benchmarks import crowd, helm_mode, olm_mode
from benchmarks.contenders import SEPARATE, Contender
from benchmarks.fleet import fleet
from benchmarks.gateways import repair_among_gateways
from benchmarks.health import health
from benchmarks.inventory import inventory, schema_change
from benchmarks.storm import storm
from benchmarks.turn import Bench, Turn

_AFTER_INSTALL: dict[str, Callable[[Turn], None]] = {
    "repair": helm_mode.repair,
    "proxy": helm_mode.proxy,
    "idle": helm_mode.idle,
    "burst": helm_mode.burst,
    "restart": helm_mode.restart,
}

SCENARIOS = (
    "install",
    *_AFTER_INSTALL,
    "olm",
    "gateways",
    "health",
    "inventory",
    "storm",
    "thousand",
    "fleet",
    "crowd",
)
LONG = ("idle", "restart", "storm", "thousand", "crowd")


def run(bench: Bench, contenders: Sequence[Contender], only: Collection[str]) -> None:
    in_helm_mode = [contender for contender in contenders if contender.serves("helm")]
    ours = [contender for contender in contenders if contender.ours]
    for number in range(max(bench.runs, bench.long_runs)):
        due = [name for name in only if number < (bench.long_runs if name in LONG else bench.runs)]
        steps = [step for name, step in _AFTER_INSTALL.items() if name in due]
        for contender in in_helm_mode if steps or "install" in due else ():
            if contender.name != SEPARATE or number < bench.separate_runs:
                _turn(bench, "helm", contender, helm_mode.install, *steps)

    if "olm" in only:
        with olm_mode.operator_crds(bench.stage):
            for contender in filter(lambda contender: contender.serves("olm"), contenders):
                _turn(bench, "olm", contender, *[olm_mode.subscribe_and_approve] * bench.runs, mode="olm")

    for contender in ours * bench.long_runs if "storm" in only else ():
        _turn(bench, "storm", contender, helm_mode.install_unmeasured, storm)

    for contender in ours[:1] * bench.long_runs if "gateways" in only else ():
        _turn(bench, "gateways", contender, helm_mode.install_unmeasured, repair_among_gateways)

    for contender in ours[:1] if "health" in only else ():
        _turn(bench, "health", contender, helm_mode.install_unmeasured, health)

    if "inventory" in only and ours:
        inventory(bench, ours[0])

    # The two slowest are measured in the first shape alone.
    for contender in ours[:1] * bench.long_runs if "thousand" in only else ():
        _turn(bench, "thousand", contender, helm_mode.install_unmeasured, helm_mode.thousand)
    if "fleet" in only and ours:
        fleet(bench, ours[0])

    if "crowd" in only:  # last, because the crowd stays
        bench.results.say("filling the crowded cluster")
        crowd.fill(bench.stage)
        for contender in [one for one in in_helm_mode if one.name != SEPARATE] * bench.long_runs:
            _turn(bench, "crowd", contender, crowd.memory, *([schema_change] if contender.ours else []))


def _turn(bench: Bench, title: str, contender: Contender, *steps: Callable[[Turn], None], mode: str = "helm") -> None:
    with bench.turn(title, contender, mode) as turn:
        turn.start()
        for step in steps:
            step(turn)
