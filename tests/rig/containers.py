"""Runs the rig's servers in containers, through testcontainers, when a Docker engine has their images.

No image is ever pulled: `docker compose pull` fetches them. GATEWRIGHT_TEST_SERVERS set to `processes` turns this off,
and set to `containers` makes a missing engine or image an error.
"""

import contextlib
import functools
import os
import sys

# The variables and defaults of docker-compose.yml.
IMAGES = {
    "etcd": ("ETCD_IMAGE", "registry.k8s.io/etcd:3.6.4-0"),
    "kube-apiserver": ("KUBE_APISERVER_IMAGE", "registry.k8s.io/kube-apiserver:v1.34.3"),
    "kube-controller-manager": ("KUBE_CONTROLLER_MANAGER_IMAGE", "registry.k8s.io/kube-controller-manager:v1.34.3"),
    "nats-server": ("NATS_IMAGE", "docker.io/library/nats:2.14-alpine"),
}
LABEL = "dev.gatewright.test-server"


def image(program):
    variable, default = IMAGES[program]
    return os.environ.get(variable) or default


@functools.cache
def available():
    wanted = os.environ.get("GATEWRIGHT_TEST_SERVERS") or "auto"
    if wanted not in ("auto", "containers", "processes"):
        raise ValueError(f"GATEWRIGHT_TEST_SERVERS is {wanted!r}; it must be auto, containers or processes")
    if wanted == "processes":
        return False
    obstacle = _obstacle()
    if obstacle and wanted == "containers":
        raise LookupError(f"GATEWRIGHT_TEST_SERVERS=containers, but {obstacle}")
    return not obstacle


def _obstacle():
    # The servers share the tests' loopback interface and folders, so the engine must run on this very kernel.
    if sys.platform != "linux" or not os.environ.get("DOCKER_HOST", "unix:").startswith("unix:"):
        return "the Docker engine is not local"
    import docker

    try:
        with contextlib.closing(docker.from_env(timeout=10)) as engine:
            about = engine.info()
            if about["Name"] != os.uname().nodename or "name=rootless" in (about.get("SecurityOptions") or []):
                return "the Docker engine has a network of its own"
            if missing := [name for name in map(image, IMAGES) if not _has(engine, name)]:
                return f"the Docker engine lacks {', '.join(missing)}"
            from testcontainers.core.config import testcontainers_config as config

            if not _has(engine, config.ryuk_image):  # the helper that removes containers after a killed run
                config.ryuk_disabled = True
    except (docker.errors.DockerException, OSError) as error:
        return f"no Docker engine answers ({error})"
    return None


def _has(engine, name):
    import docker

    try:
        return bool(engine.images.get(name))
    except docker.errors.ImageNotFound:
        return False


class Container:
    """A `gatewright.sandbox.processes.Server`. Like a process, it adds its output to a log in its folder."""

    def __init__(self, program, arguments, folder):
        from testcontainers.core.container import DockerContainer

        self._log = folder / f"{program}.log"
        self._status = None
        self._handle = (
            DockerContainer(image(program))
            .with_command(list(arguments))
            .with_volume_mapping(str(folder), str(folder), "rw")
            .with_kwargs(
                entrypoint=[program],
                network_mode="host",
                use_config_proxy=False,
                user=f"{os.getuid()}:{os.getgid()}",
                labels={LABEL: program},
                security_opt=["label=disable"],  # SELinux would keep it out of the folder
            )
            .start()
        )
        self._container = self._handle.get_wrapped_container()

    @property
    def alive(self):
        return self._state() in ("running", "paused")

    def stop(self):
        self.thaw()
        if self.alive:
            self._container.stop(timeout=30)
        return self.kill()

    def kill(self):
        if self._status is None:
            if self.alive:
                self._container.kill()
            status = self._container.wait()["StatusCode"]
            with self._log.open("ab") as log:
                log.write(self._container.logs())
            self._handle.stop()
            self._status = 128 - status if status > 128 else status  # a signal, as a process reports it
        return self._status

    def freeze(self):
        if self._state() == "running":
            self._container.pause()

    def thaw(self):
        if self._state() == "paused":
            self._container.unpause()

    def output(self):
        earlier = self._log.read_bytes() if self._log.exists() else b""
        return (earlier + (self._container.logs() if self._status is None else b"")).decode(errors="replace")

    def _state(self):
        if self._status is not None:
            return "removed"
        self._container.reload()
        return self._container.status


launch = Container
