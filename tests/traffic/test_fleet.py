"""A Fleet whose first wave carries real requests. Its second wave is another API server."""

import json
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

from tests.deployment.node import ADDRESS
from tests.deployment.shell import until
from tests.rig import Cluster, fleets, rollouts
from tests.rig.fleets import apply_fleet, named, roll_istiod_out, wait_fleet
from tests.rig.release import helm_values
from tests.traffic.shops import HIDDEN, ROLLOUT, Shops, failed
from tests.traffic.stage import INSTALLATION, lives


@contextmanager
def reachable_from_pods(cluster):
    """Yields a kubeconfig that leads to it by the node's own address."""

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", cluster.port)) as upstream:
                threading.Thread(target=pump, args=(self.request, upstream), daemon=True).start()
                pump(upstream, self.request)

    with socketserver.ThreadingTCPServer((ADDRESS, 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        config = json.loads(
            cluster.kubeconfig("all", server=f"https://{ADDRESS}:{server.server_address[1]}").read_text()
        )
        config["clusters"][0]["cluster"]["tls-server-name"] = "127.0.0.1"
        yield json.dumps(config)
        server.shutdown()


def test_a_bad_template_is_refused_by_the_first_waves_rehearsal_and_reaches_no_other_cluster(stage, build, tmp_path):
    stage.deploy(build())
    stage.make_class(**ROLLOUT)
    stage.release.wait_ready()
    shops, home = Shops(stage), stage.api
    home.patch(*INSTALLATION, {"metadata": {"labels": {"env": "dev"}}})
    waves = [{"name": "dev", "selector": {"matchLabels": {"env": "dev"}}}]
    with Cluster(tmp_path) as prod, reachable_from_pods(prod) as kubeconfig:
        prod.install_crds("gateway-api")
        prod.make_class()
        fleets.host(home, "prod", kubeconfig, deletionPolicy="Orphan")
        prod.mark_istiod_available()

        def ask(values, outcome):
            apply_fleet(home, waves=waves, template={"values": values})
            return wait_fleet(home, outcome, lambda: roll_istiod_out(prod), timeout=500)

        try:
            ask({}, "UpToDate")
            before = shops.lives(), lives(stage.istiod_pods()), prod.helm_revisions(), home.get(*named("prod"))["spec"]
            with shops.load("a bad template of a Fleet") as loads:
                ask(HIDDEN, "Halted")
                loss = "shop.example.com on Gateway apps/a would lose its listener"
                until(
                    "the Fleet to name the loss", lambda: loss in wait_fleet(home, "Halted")["clusters"][0]["message"]
                )
            assert [wave["state"] for wave in wait_fleet(home, "Halted")["waves"]] == ["Halted", "Waiting"]
            after = shops.lives(), lives(stage.istiod_pods()), prod.helm_revisions(), home.get(*named("prod"))["spec"]
            assert after == before and failed(loads) == 0, loads

            louder = {"global": {"proxy": {"logLevel": "info"}}}
            with shops.load("a good template of a Fleet") as loads:
                apply_fleet(home, waves=waves, template={"values": louder})
                shops.reach("MovingGateways")
                assert prod.helm_revisions() == before[2]
                ask(louder, "UpToDate")
            assert helm_values(prod)["global"]["proxy"]["logLevel"] == "info"
            assert failed(loads) == 0 and rollouts.paused(home) == [], loads
        finally:
            home.delete(*fleets.SHOPS)
            stage.node.kubectl("delete", "installation", "prod", "--timeout=120s")
