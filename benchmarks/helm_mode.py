"""Helm mode's scenarios. They follow one another in one turn, from the install on."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from benchmarks import usage
from benchmarks.contenders import SEPARATE
from benchmarks.stage import PROXY
from benchmarks.turn import Turn
from benchmarks.watch import BenchmarkError, Watch
from gatewright.sandbox.api import Object, Ref
from tests.rig import GATEWAY_API, ISTIOD, OPERAND_NAMESPACE, TIMEOUT, Call, class_ref, find_condition

MESH_CONFIG = Ref("v1", "ConfigMap", OPERAND_NAMESPACE, "istio-openshift-gateway")
CLIENTS = 8
IDLE_SECONDS = 60  # long enough for all that is done once a minute
_REST_SECONDS = 3  # work that follows an install after a pause must not fall into the next scenario


def install(turn: Turn) -> None:
    milliseconds, writes = _install(turn)
    turn.record("install.ms", milliseconds)
    _record_cost(turn, "install", writes)
    turn.record_memory("install")
    # A pod shares no pages with the other services, so single processes are measured by RSS.
    sizes = {name: usage.memory_mib([pid], "Rss") for name, pid in turn.running.pids_by_name.items()}
    if turn.running.contender.ours:
        for name, size in sizes.items():
            turn.record(f"process.{name}.rss", size)
    if turn.running.contender.name == SEPARATE:
        turn.record("watcher.rss", max(size for name, size in sizes.items() if name.startswith("watcher")))


def install_unmeasured(turn: Turn) -> None:
    _install(turn)


def repair(turn: Turn) -> None:
    _floor(turn)
    for metric, damage in (("deleted", time_deletion), ("edited", _time_edit)):
        mark = turn.stage.audit.mark()
        turn.record(f"{metric}.ms", damage(turn))
        writes = turn.settle(mark)
        _record_cost(turn, metric, writes)
        turn.record(f"{metric}.object_writes", sum(write.resource == "deployments" for write in writes))


def time_deletion(turn: Turn) -> float:
    """Milliseconds from deleting istiod's Deployment to seeing a new one."""
    old = turn.stage.wait_exists(*ISTIOD)["metadata"]["uid"]
    with Watch(turn.stage, *ISTIOD) as watch:
        return watch.time(
            lambda: turn.stage.delete(*ISTIOD), lambda new: new["metadata"]["uid"] != old, "istiod to be recreated"
        )


def proxy(turn: Turn) -> None:
    address, mark = "http://proxy.example.com:3128", turn.stage.audit.mark()
    with Watch(turn.stage, *MESH_CONFIG) as watch:
        milliseconds = watch.time(
            lambda: turn.stage.set_status(*PROXY, {"httpProxy": address}),
            lambda config: address in config["data"]["mesh"],
            "the proxy to reach the mesh ConfigMap",
        )
    turn.record("proxy.ms", milliseconds)
    _record_cost(turn, "proxy", turn.settle(mark))


def burst(turn: Turn) -> None:
    _add_classes(turn, "burst", 100)


def thousand(turn: Turn) -> None:
    _add_classes(turn, "thousand", 1000)
    classes = turn.stage.list(GATEWAY_API, "GatewayClass")
    turn.record("thousand.installed", sum(map(_installed, classes)))
    turn.record("thousand.refused", sum(map(_refused, classes)))
    turn.record("thousand.unanswered", sum(_installed(one) == _refused(one) for one in classes))


def idle(turn: Turn) -> None:
    mark, began, cpu = turn.stage.audit.mark(), time.monotonic(), usage.cpu_seconds(turn.running.pids)
    time.sleep(IDLE_SECONDS)
    turn.running.check_alive()
    turn.record("idle.cpu", 100 * (usage.cpu_seconds(turn.running.pids) - cpu) / (time.monotonic() - began))
    turn.record("idle.writes", len(turn.stage.audit.writes(mark)))
    # Most repairs come after a quiet time, when connections may have closed and caches gone cold.
    turn.record("idle.repair_ms", time_deletion(turn))
    turn.settle()


def restart(turn: Turn) -> None:
    mark = turn.stage.audit.mark()
    turn.running.stop()
    turn.start()
    turn.settle()
    _record_cost(turn, "restart", turn.stage.audit.writes(mark))
    # A controller that is not yet at work writes nothing either, so it must show that it is.
    mark = turn.stage.audit.mark()
    turn.record("restart.repair_ms", time_deletion(turn))
    turn.settle(mark)


def in_parallel(act: Callable[[int], object], count: int) -> None:
    """As fast as the API server takes them."""
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(act, range(count)))


def _install(turn: Turn) -> tuple[float, list[Call]]:
    mark = turn.stage.audit.mark()
    with Watch(turn.stage, *class_ref()) as watch:
        milliseconds = watch.time(turn.stage.make_class, _installed, "ControllerInstalled=True")
    if not (turn.stage.get(*ISTIOD) and turn.stage.get(*MESH_CONFIG)):
        raise BenchmarkError("the class says ControllerInstalled=True, but istiod is not there")
    return milliseconds, turn.settle(mark, quiet_seconds=_REST_SECONDS)


def _floor(turn: Turn) -> None:
    """One bare write seen on a watch: a copy of istiod's Deployment that no controller cares for."""
    copy = Ref("apps/v1", "Deployment", "default", "floor")
    spec = turn.stage.wait_exists(*ISTIOD)["spec"]
    body = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "default", "name": "floor"}}
    with Watch(turn.stage, *copy) as watch:
        turn.results.add("floor.ms", "floor", watch.time(lambda: turn.stage.create({**body, "spec": spec}), bool, "it"))
    turn.stage.delete(*copy)
    time.sleep(0.2)


def _time_edit(turn: Turn) -> float:
    before = turn.stage.wait_exists(*ISTIOD)
    edit = [{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "example.com/other:1"}]
    with Watch(turn.stage, *ISTIOD) as watch:
        return watch.time(
            lambda: turn.stage.patch(*ISTIOD, edit, manager="kubectl-edit"),
            lambda now: (
                now["metadata"]["generation"] > before["metadata"]["generation"] and _image(now) == _image(before)
            ),
            "the image to be put back",
        )


def _add_classes(turn: Turn, metric: str, count: int) -> None:
    """The time ends when each new class is told that it is installed, or why it is not."""
    names = [f"{metric}-{number:04}" for number in range(count)]
    waiting, mark = set(names), turn.stage.audit.mark()

    def all_answered(one: Object) -> bool:
        if _installed(one) or (metric == "thousand" and _refused(one)):
            waiting.discard(one["metadata"]["name"])
        return not waiting

    with Watch(turn.stage, GATEWAY_API, "GatewayClass", None) as watch:
        began = time.perf_counter()
        in_parallel(lambda number: turn.stage.make_class(names[number]), count)
        milliseconds = (watch.until(all_answered, f"conditions on {count} classes", 3 * TIMEOUT) - began) * 1000
    turn.record(f"{metric}.ms", milliseconds)
    _record_cost(turn, metric, turn.settle(mark))


def _record_cost(turn: Turn, metric: str, writes: Sequence[Call]) -> None:
    turn.record(f"{metric}.writes", len(writes))
    stored = (write for write in writes if write.verb == "create" and write.code < 300 and write.resource == "secrets")
    turn.record(f"{metric}.revisions", sum(write.name.startswith("sh.helm.release.") for write in stored))


def _image(deployment: Object) -> str:
    return str(deployment["spec"]["template"]["spec"]["containers"][0]["image"])


def _installed(gateway_class: Object) -> bool:
    return bool(find_condition(gateway_class, "ControllerInstalled").get("status") == "True")


def _refused(gateway_class: Object) -> bool:
    conditions = gateway_class.get("status", {}).get("conditions", [])
    return any((one["status"], one["reason"]) == ("False", "TooManyClasses") for one in conditions)
