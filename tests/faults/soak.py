"""Random faults and changes for a long time: python -m tests.faults.soak --minutes 20 --seed 1

The usual checks follow every fault. At the end, memory, tasks, open files, consumers and streams must have stayed flat.
One process of each service lives through the whole run, so that a leak would show; kills hit a second installer.
"""

import argparse
import contextlib
import os
import random
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from tests import rig
from tests.faults.world import RECOVERIES, World, leader_first, leads
from tests.rig import charts, wait_for
from tests.rig.mesh import CORE
from tests.rig.proxy import ApiProxy

CLASS_NAMES = [f"soak-{number}" for number in range(5)]
# What a gauge may gain, on top of a tenth. Lease records of ended sessions take ten minutes to age out.
SLACK = {"MiB": 2, "tasks": 5, "files": 8, "consumers": 6, "messages": 40, "kB": 40}
FEWEST_SAMPLES = 8


class Soak:
    def __init__(self, world, proxy, dice):
        self.world, self.proxy, self.dice = world, proxy, dice
        self.samples = defaultdict(list)  # (what, unit) -> [(share of the run that had passed, value)]
        self.counts = Counter()
        settings = {"history_days": 120 / 86400, "relist_seconds": 60, "watch_silence_seconds": 15}
        for name in CORE:
            world.start([name], wait=False, env={"KUBECONFIG": proxy.kubeconfig(name)}, **settings)
        self.spare = world.mesh.serve("installer", env={"KUBECONFIG": proxy.kubeconfig("installer-2")}, **settings)
        world.install()

    def round(self, progress):
        faults = [self.no_fault, self.freeze_a_service, self.kill_the_leader, self.restart_nats, self.freeze_nats]
        faults += [self.refuse_requests, self.cut_connections, self.silence_connections, self.send_garbage]
        weights = [3] * len(faults) + [1, 3 if progress < 0.2 else 0]  # a later wipe would hide a growing stream
        fault = self.dice.choices([*faults, self.restart_api_server, self.wipe_nats], weights)[0]
        name = fault.__name__.replace("_", " ")
        with self.world.fault(name), contextlib.contextmanager(fault)():
            changes = [self.change() for _ in range(self.dice.randint(1, 2))]
            changes += [self.change_version()] if self.dice.random() < 0.2 else []
            time.sleep(self.dice.uniform(0, 5))
        self.counts[name] += 1
        print(f"{progress:4.0%}  {name}; {', '.join(changes)}: converged in {RECOVERIES[-1][1]:.1f} s", flush=True)
        self.sample(progress)

    def change(self):
        name = self.dice.choice(CLASS_NAMES)
        if self.dice.random() < 0.4:
            self.world.damage()
            return "ConfigMap deleted"
        if name in self.world.classes:
            self.world.remove_class(name)
            return f"{name} deleted"
        if self.world.cluster.get(*rig.class_ref(name)):
            return f"{name} is still going"
        return f"{self.world.add_class(name)} created"

    def change_version(self):
        self.world.want(version=self.dice.choice([each for each in rig.VERSIONS if each != self.world.version]))
        return self.world.version

    # --- each fault lasts across its `yield`

    def no_fault(self):
        yield

    def freeze_a_service(self):
        service = self.world.services[self.dice.choice(CORE)]
        service.freeze()
        yield
        service.thaw()

    def kill_the_leader(self):
        lasting = self.world.services["installer"]
        wait_for(lambda: self.spare.ready, explain=lambda: self.spare.http("/readyz"))
        if leader_first(lasting, self.spare)[0] is lasting:
            lasting.freeze()
            wait_for(lambda: leads(self.spare))
            lasting.thaw()
        self.world.disturb()
        time.sleep(self.dice.uniform(0, 1))
        self.spare.kill()
        yield
        self.world.remove_class(next(name for name in reversed(self.world.classes) if name not in CLASS_NAMES))
        self.spare.start_again()

    def restart_nats(self):
        self.world.bus.kill()
        yield
        self.world.bus.start()

    def wipe_nats(self):
        yield
        self.world.bus.wipe()

    def freeze_nats(self):
        self.world.bus.freeze()
        yield
        self.world.bus.thaw()

    def refuse_requests(self):
        self.proxy.refuse(self.dice.choice([429, 500]), self.dice.choice(["", "^(POST|PUT|PATCH|DELETE) "]))
        yield
        self.proxy.stop_refusing()

    def cut_connections(self):
        self.proxy.down()
        yield
        self.proxy.up()

    def silence_connections(self):
        self.proxy.silence()
        yield

    def restart_api_server(self):
        yield
        self.world.cluster.restart_api_server()

    def send_garbage(self):
        for message in self.dice.choices(self.world.bus.messages("gatewright.state.gateways.>"), k=3):
            self.world.bus.publish(message.subject, self.dice.randbytes(100))
        yield

    # --- growth

    def sample(self, progress):
        readings = {}
        for name, service in self.world.services.items():
            assert service.metric("gatewright_task_failures_total") == 0, f"a task of {name} failed"
            readings[name, "MiB"] = service.metric("process_resident_memory_bytes") / 2**20
            readings[name, "tasks"] = service.metric("gatewright_tasks")
            readings[name, "files"] = service.metric("process_open_fds")
        jetstream = self.world.bus.monitor("/jsz?streams=true")
        readings["NATS", "consumers"] = jetstream["consumers"]
        for stream in jetstream["account_details"][0]["stream_detail"]:
            readings[stream["name"], "messages"] = stream["state"]["messages"]
            readings[stream["name"], "kB"] = stream["state"]["bytes"] / 1000
        for key, value in readings.items():
            self.samples[key].append((progress, value))
        self.proxy.requests.clear()

    def report(self):
        """Compares the medians of the second and the last quarter, and returns whether all stayed flat."""
        print(f"\n{self.counts.total()} rounds: {dict(self.counts)}\nload averages: {os.getloadavg()}")
        flat = bool(self.samples)
        for (what, unit), series in self.samples.items():
            end = series[-1][0]
            early = [value for at, value in series if end / 4 <= at < end / 2]
            late = [value for at, value in series if at >= end * 3 / 4]
            if len(series) < FEWEST_SAMPLES or not early:
                print("Too few rounds to judge growth. Run for longer.")
                return False
            before, after = statistics.median(early), statistics.median(late)
            grew = after > before * 1.1 + SLACK[unit]
            flat &= not grew
            print(f"{what:24} {unit:10} {before:8.1f} -> {after:8.1f}  {'GREW' if grew else 'flat'}")
        return flat


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="fixes the choices, not the timing")
    options = parser.parse_args()
    print(f"seed {options.seed}, {options.minutes:g} minutes", flush=True)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gatewright-soak-")))
        cluster = stack.enter_context(rig.Cluster(folder / "cluster"))
        cluster.reset()
        bus = stack.enter_context(rig.Bus(folder / "nats"))
        proxy = stack.enter_context(ApiProxy(cluster))
        mesh = stack.enter_context(rig.Mesh(folder / "mesh", cluster, bus, charts.chart_store(folder / "charts")))
        soak = Soak(stack.enter_context(World(mesh)), proxy, random.Random(options.seed))
        try:
            began = time.monotonic()
            while (progress := (time.monotonic() - began) / 60 / options.minutes) < 1:
                soak.round(progress)
        except KeyboardInterrupt:
            print("Interrupted.")
        except Exception:
            for title, tail in mesh.log_tails():
                print(f"--- {title}\n{tail}", file=sys.stderr)
            raise
        return 0 if soak.report() else 1


if __name__ == "__main__":
    sys.exit(main())
