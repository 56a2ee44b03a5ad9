"""The benchmark's verdicts follow from its samples, and a missing sample never reads as a pass."""

import threading

import pytest

from benchmarks import usage
from benchmarks.contenders import ONE_PROCESS, OURS, SEPARATE, WITH_TRAFFIC
from benchmarks.reserve import keeping_free
from benchmarks.results import Results
from benchmarks.targets import MAX_CLASSES, TARGETS, View, verdict
from benchmarks.watch import BenchmarkError


def judge(work, goal, ours, peer=None):
    results = Results()
    for contender, metrics in ((ONE_PROCESS, ours), ("peer", peer or {})):
        for metric, samples in metrics.items():
            results.samples.setdefault(metric, {})[contender] = samples
    (target,) = [target for target in TARGETS if work in target.work and goal in target.goal]
    return verdict(target, View(results, ONE_PROCESS, "peer"))


def test_no_target_is_met_without_samples():
    assert {verdict(target, View(Results(), shape, "peer")) for target in TARGETS for shape in OURS} == {
        "not measured",
        "",
    }


def test_a_comparison_needs_the_peers_samples_too():
    assert judge("deleted", "faster", {"deleted.ms": [1]}) == "not measured"


def test_times_are_judged_by_their_median():
    assert judge("deleted", "faster", {"deleted.ms": [20, 30, 900]}, {"deleted.ms": [600]}) == "20.00 times: met"
    assert judge("deleted", "faster", {"deleted.ms": [1, 31, 31]}, {"deleted.ms": [600]}) == "19.35 times: **missed**"


def test_one_lost_request_misses_the_target():
    results = Results()
    results.samples["upgrades.drain_lost"] = {WITH_TRAFFIC: [1], "plain Helm": [0]}
    [target] = [target for target in TARGETS if "drain" in target.work]
    assert verdict(target, View(results, SEPARATE, "peer")) == "1: **missed**"


def test_one_bad_run_misses_a_count():
    assert judge("Restart", "0 writes", {"restart.writes": [0, 0, 1]}) == "1: **missed**"


@pytest.mark.parametrize(
    ("installed", "refused", "unanswered", "milliseconds", "met"),
    [
        (MAX_CLASSES, 1001 - MAX_CLASSES, 0, 99_000, True),
        (MAX_CLASSES - 1, 1002 - MAX_CLASSES, 0, 1000, False),
        (MAX_CLASSES, 1000 - MAX_CLASSES, 1, 1000, False),
        (1001, 0, 0, 10_000, True),
        (1001, 0, 0, 10_100, False),
    ],
)
def test_a_thousand_classes_are_cheap_or_refused_at_the_limit(installed, refused, unanswered, milliseconds, met):
    figures = {"installed": installed, "refused": refused, "unanswered": unanswered, "ms": milliseconds}
    ours = {f"thousand.{name}": [value] for name, value in figures.items()} | {"burst.ms": [1000]}
    assert judge("1,000 classes", "", ours).endswith(": met") == met


def test_the_load_is_ended_when_memory_runs_short(monkeypatch):
    ended = threading.Event()
    with pytest.raises(BenchmarkError, match="MiB of memory"), keeping_free(100, ended.set):
        monkeypatch.setattr(usage, "available_mib", lambda: 99)
        assert ended.wait(30)
    assert ended.is_set()
