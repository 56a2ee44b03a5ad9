"""A cluster of one node that runs pods, with Services and cluster DNS. It only ever runs under `isolate`."""

import json
import subprocess
import tempfile
from ipaddress import ip_network
from typing import NamedTuple

from gatewright.sandbox import tools
from gatewright.sandbox.control_plane import ControlPlane
from gatewright.sandbox.processes import Process
from tests.deployment import images
from tests.deployment.shell import run, until
from tests.deployment.supplies import program


class Network(NamedTuple):
    """The node has the first address of the pods' range, and the API server the first of the Services'."""

    bridge: str
    pods: str
    services: str

    @property
    def address(self):
        return str(ip_network(self.pods)[1])


IPV4 = Network("pods4", "10.88.0.0/16", "10.96.0.0/16")
IPV6 = Network("pods6", "fd00:88::/64", "fd00:96::/112")
ADDRESS = IPV4.address
_CONTAINERD = """
version = 2
root = "{folder}/containerd"
state = "/run/containerd-{bridge}"
[grpc]
address = "{socket}"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "{folder}/cni"
"""


class Node:
    def __init__(self, folder, network=IPV4):
        self.folder, self.network = folder, network
        self.control_plane = ControlPlane(folder / "control-plane", admins=["node"], audit=True, launch=self._launch)
        self._socket = folder / "containerd.sock"
        self._processes = []

    def start(self):
        self._make_bridge()
        self._make_certificate()
        self._start_containerd()
        self.control_plane.start()
        self.api = self.control_plane.client()
        self.kubeconfig = self.control_plane.kubeconfig()
        self.load(images.pause())
        self._start_controllers()
        self._start_node_agents()
        until("the node to take pods", self._takes_pods)

    def stop(self):
        for process in reversed(self._processes):
            process.kill()
        self.control_plane.stop()

    def load(self, *names):
        """Copy images from the Docker engine to the node."""
        with subprocess.Popen(["docker", "save", *names], stdout=subprocess.PIPE) as save:
            command = ["ctr", "--address", self._socket, "--namespace", "k8s.io", "images", "import", "-"]
            subprocess.run(command, stdin=save.stdout, stdout=subprocess.DEVNULL, check=True)

    def kill(self, pod):
        """With SIGKILL, which no deletion sends at once."""
        container = pod["status"]["containerStatuses"][0]["containerID"].partition("://")[2]
        run("ctr", "--address", self._socket, "--namespace", "k8s.io", "tasks", "kill", "--signal", "KILL", container)

    def add_storage(self, count):
        """A default StorageClass. It has no provisioner, so its volumes are made here, from folders."""
        default = {"storageclass.kubernetes.io/is-default-class": "true"}
        storage_class = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass"}
        storage_class |= {"metadata": {"name": "local", "annotations": default}}
        self.api.apply(storage_class | {"provisioner": "kubernetes.io/no-provisioner"})
        anywhere = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
        for _ in range(count):
            spec = {
                "storageClassName": "local",
                "capacity": {"storage": "2Gi"},
                "accessModes": ["ReadWriteOnce"],
                "local": {"path": tempfile.mkdtemp(prefix="volume-", dir=self.folder)},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [anywhere]}},
            }
            metadata = {"generateName": "local-"}
            self.api.create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec})

    def kubectl(self, *arguments, **options):
        return run(program("kubectl"), "--kubeconfig", self.kubeconfig, *arguments, **options)

    def helm(self, *arguments, **options):
        return run(program("helm"), "--kubeconfig", self.kubeconfig, *arguments, **options)

    def audit(self):
        """Every request that the API server has answered."""
        return [json.loads(line) for line in self.control_plane.audit_log.read_text().split("\n")[:-1]]

    def _takes_pods(self):
        node = self.api.get("v1", "Node", None, "node")
        ready = node and any(c["type"] == "Ready" and c["status"] == "True" for c in node["status"]["conditions"])
        return ready and not node["spec"].get("taints") and self.api.get("v1", "ServiceAccount", "default", "default")

    def _make_bridge(self):
        bridge, pods = self.network.bridge, ip_network(self.network.pods)
        filters, at_once = ("ip6tables", ["nodad"]) if pods.version == 6 else ("iptables", [])
        run("ip", "link", "add", bridge, "address", f"02:00:00:00:88:0{pods.version}", "type", "bridge")
        run("ip", "address", "add", f"{self.network.address}/{pods.prefixlen}", "dev", bridge, *at_once)
        run("ip", "link", "set", bridge, "up")
        run("ip", "route", "add", self.network.services, "dev", bridge)
        # The Docker engine sets this chain to drop what it does not know.
        run(filters, "--insert", "FORWARD", "--in-interface", bridge, "--jump", "ACCEPT")

    def _launch(self, name, arguments, folder):
        if name == "kube-apiserver":  # a later flag replaces an earlier one
            arguments = [
                *arguments,
                f"--bind-address={_everywhere(self.network).network_address}",
                f"--advertise-address={self.network.address}",
                f"--service-cluster-ip-range={self.network.services}",
                "--endpoint-reconciler-type=lease",
                "--kubelet-preferred-address-types=InternalIP",
                # OpenShift has this on, and it asks for more rights than a default cluster does.
                "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            ]
        return tools.launch(name, arguments, folder)

    def _make_certificate(self):
        certs = self.control_plane.folder / "certs"
        certs.mkdir(parents=True)
        service = ip_network(self.network.services)[1]
        names = f"subjectAltName=IP:127.0.0.1,IP:{self.network.address},IP:{service},DNS:kubernetes.default.svc"
        images.self_signed(certs / "apiserver", names)

    def _run(self, path, *arguments):
        name = str(path).rsplit("/")[-1]
        self._processes.append(Process([str(path), *map(str, arguments)], self.folder / f"{name}.log"))

    def _write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def _start_containerd(self):
        name, routes = self.network.bridge, [{"dst": str(_everywhere(self.network))}]
        addresses = {"type": "host-local", "subnet": self.network.pods, "routes": routes}
        bridge = {"type": "bridge", "bridge": name, "isGateway": True, "hairpinMode": True, "ipam": addresses}
        self._write("cni/pods.conflist", {"cniVersion": "0.4.0", "name": name, "plugins": [bridge]})
        config = _CONTAINERD.format(folder=self.folder, socket=self._socket, pause=images.pause(), bridge=name)
        self._run("containerd", "--config", self._write("containerd.toml", config))
        until("containerd", self._socket.exists)

    def _start_controllers(self):
        # One user for all, which the audit log leaves out.
        common = [f"--kubeconfig={self.control_plane.kubeconfig('controller-manager')}", "--leader-elect=false"]
        common += ["--secure-port=0"]
        self._run(program("kube-scheduler"), *common)
        self._run(
            program("kube-controller-manager"),
            *common,
            f"--root-ca-file={self.control_plane.folder}/certs/apiserver.crt",
            f"--service-account-private-key-file={self.control_plane.folder}/accounts.key",
            "--node-monitor-grace-period=10m",  # a busy machine is not a dead node
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        )

    def _start_node_agents(self):
        kubeconfig, address = self.control_plane.kubeconfig("node"), self.network.address
        kubelet = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": f"unix://{self._socket}",
            "address": address,
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "clusterDNS": [address],
            "clusterDomain": "cluster.local",
            "failSwapOn": False,
            "maxPods": 250,
            "cgroupsPerQOS": False,
            "enforceNodeAllocatable": [],
            "evictionHard": {"memory.available": "1Mi"},
            "imageGCHighThresholdPercent": 100,
            "oomScoreAdj": 0,
            "volumePluginDir": str(self.folder / "volume-plugins"),
        }
        self._run(
            program("kubelet"),
            f"--config={self._write('kubelet.json', kubelet)}",
            f"--kubeconfig={kubeconfig}",
            f"--root-dir={self.folder}/kubelet",
            f"--node-ip={address}",
        )
        self._run(
            program("kube-proxy"),
            f"--kubeconfig={kubeconfig}",
            f"--cluster-cidr={self.network.pods}",
            "--conntrack-max-per-core=0",  # that limit is the whole machine's
            "--oom-score-adj=0",
        )
        zones = f".:53 {{\n bind {address}\n kubernetes cluster.local {{\n kubeconfig {kubeconfig} sandbox\n }}\n}}\n"
        self._run(program("coredns"), "-conf", self._write("Corefile", zones))


def _everywhere(network):
    return ip_network(network.pods).supernet(new_prefix=0)
