"""Fetches what the deployment tests are made from into the user's cache, so that the tests need no network."""

import hashlib
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs

from gatewright.sandbox import tools

ROOT = Path(__file__).parents[2]
CACHE = platformdirs.user_cache_path("gatewright") / "deployment"
_PROGRAMS = ["kubernetes-node 1.34.*", "kubernetes-server 1.34.*", "docker-compose", "coredns", "prometheus"]


def _once(name, recipe, make):
    """The folder that `make` fills. It is made again when the recipe changes or the last try was cut short."""
    folder, stamp = CACHE / name, hashlib.sha256(repr(recipe).encode()).hexdigest()
    marker = CACHE / f"{name}.done"
    if not (marker.exists() and marker.read_text() == stamp):
        print(f"Fetching {name}", flush=True)
        marker.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder)
        marker.write_text(stamp)
    return folder


def _output(*command, cwd=None):
    for _ in range(3):  # downloads fail now and then
        done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
        if done.returncode == 0:
            return done.stdout
    raise SystemExit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


def python_root():
    """A Debian root file system with Python, as a tar file, from the mirror that this machine uses."""
    packages = "python3,python3-venv,ca-certificates"
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]

    def make(folder):
        mirror = _output("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Codename: {suite}", "Origin: Debian")
        options = ["--variant=essential", f"--include={packages}"]
        _output("mmdebstrap", *options, suite, folder / "root.tar", mirror.split()[0])

    return _once("python-root", (packages, suite), make) / "root.tar"


def wheels():
    """The project's dependencies and its build backend, for the Python of `python_root`."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wanted = project["project"]["dependencies"] + project["build-system"]["requires"]
    constraints = ROOT / "constraints.txt"

    def make(folder):
        with tarfile.open(python_root()) as root:
            version = re.sub(r"^python", "", root.getmember("./usr/bin/python3").linkname)
        options = ["--only-binary=:all:", f"--python-version={version}", f"--dest={folder}"]
        _output(sys.executable, "-m", "pip", "download", *options, f"--constraint={constraints}", *wanted)

    return _once("wheels", (wanted, constraints.read_text()), make)


def busybox():
    def make(folder):
        _output("apt-get", "download", "busybox-static", cwd=folder)
        _output("dpkg", "-x", *folder.glob("*.deb"), folder)

    return next(_once("busybox", 1, make).glob("**/bin/busybox"))


def program(name):
    """A program of the sandbox, or one of those that only these tests need."""
    if name in tools.PACKAGES:
        return tools.ensure([name])[name]

    def make(folder):
        downloads = tools.cache_folder() / ".conda"
        _output(sys.executable, "-m", "gatewright.sandbox.conda", folder, downloads, *_PROGRAMS)

    return _once("programs", _PROGRAMS, make) / "bin" / name


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        jobs = [lambda: (python_root(), wheels()), busybox, lambda: (tools.ensure(), program("kubelet"))]
        for job in [pool.submit(job) for job in jobs]:
            job.result()
