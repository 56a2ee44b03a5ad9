"""Finding the sandbox's programs, choosing its chart, and what it prints."""

import contextlib
import itertools
import signal
import subprocess
import sys

import pytest

from gatewright.model.settings import Settings
from gatewright.sandbox import tools
from gatewright.sandbox.chart_choice import choose_chart
from gatewright.sandbox.ports import free_port
from gatewright.sandbox.processes import Process, StartError, wait_until_up
from gatewright.sandbox.sample import write_sample_store
from gatewright.sandbox.screen import Screen
from gatewright.sandbox.stack import Stack


def program(path):
    path.parent.mkdir(parents=True)
    path.write_text("#!/bin/sh\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))


def test_path_beats_the_cache_and_an_interrupted_fetch_counts_for_nothing(tmp_path, bare_machine):
    cached = program(tools.cache_folder() / "helm" / "bin" / "helm")
    assert tools.find("helm") is None

    (cached.parent.parent / ".complete").touch()
    assert tools.ensure(["helm"]) == {"helm": cached}

    own = program(tmp_path / "bin" / "helm")
    assert tools.ensure(["helm"]) == {"helm": own}


def test_a_cache_that_cannot_be_written_is_named_with_the_remedy(tmp_path, bare_machine):
    (tmp_path / "cache").write_text("a file, not a folder")
    with pytest.raises(tools.ToolError, match=r"Cannot keep programs in .*cache.*XDG_CACHE_HOME"):
        tools.ensure(["helm"])


def test_a_server_that_exits_while_starting_is_reported_with_its_last_words(tmp_path):
    server = Process(["/bin/sh", "-c", "echo no such flag; exit 2"], tmp_path / "log")
    with pytest.raises(StartError, match=r"(?s)etcd exited while starting.*no such flag"):
        wait_until_up("etcd", server, lambda: False)


def test_two_processes_are_never_handed_the_same_port():
    ours = {free_port() for _ in range(500)}
    draw = "from gatewright.sandbox.ports import free_port; print(*(free_port() for _ in range(500)))"
    theirs = set(map(int, subprocess.check_output([sys.executable, "-c", draw]).split()))
    assert (len(ours), len(theirs), ours & theirs) == (500, 500, set())


def test_a_server_can_be_killed_wherever_ctrl_c_interrupted_a_look_at_it(tmp_path):
    for step in itertools.count():
        server, steps = Process(["sleep", "600"], tmp_path / "log"), itertools.count()

        def interrupt(frame, event, argument, step=step, steps=steps):
            if next(steps) == step:
                raise KeyboardInterrupt
            return interrupt

        tracer, finished = sys.gettrace(), False
        with contextlib.suppress(KeyboardInterrupt):
            sys.settrace(interrupt)
            finished = server.alive
            sys.settrace(None)
        sys.settrace(tracer)
        assert server.kill() == -signal.SIGKILL
        if finished:
            break
    assert step > 3


@pytest.mark.parametrize(("pulling", "reason"), [("never", "is never"), ("missing", "could not be pulled")])
def test_without_the_official_chart_the_sample_is_announced_and_kept_out_of_the_store(tmp_path, pulling, reason):
    source = f"http://127.0.0.1:{free_port()}"
    settings = Settings(charts=tmp_path / "store", chart_source=source, chart_pull=pulling)

    choice = choose_chart(settings, tmp_path / "scratch")

    assert reason in choice.why_sample
    assert (choice.store / "v1.31.0" / "istiod").is_dir()
    assert not list(tmp_path.glob("store/v*"))


def test_a_sample_in_the_users_store_is_announced_too(tmp_path):
    store = write_sample_store(tmp_path / "store", ["v1.30.1", "v1.30.3"])
    choice = choose_chart(Settings(charts=store, chart_pull="never"), tmp_path / "scratch")
    assert (choice.store, choice.version) == (store, "v1.30.3")
    assert "holds the sample" in choice.why_sample


def test_the_official_chart_is_pulled_when_the_store_lacks_it(tmp_path, official_charts):
    settings = Settings(
        charts=tmp_path / "store", chart_source=str(official_charts), chart_pull="missing", istio_version="v1.30-latest"
    )
    choice = choose_chart(settings, tmp_path / "scratch")
    assert (choice.store, choice.version, choice.why_sample) == (tmp_path / "store", "v1.30.3", "")


def test_in_olm_mode_the_services_get_the_users_store_for_a_later_move_to_helm(tmp_path):
    stack = Stack(tmp_path, Settings(mode="olm", charts=tmp_path / "store"), Screen(), free_port())
    assert stack._settings_as_variables()["GATEWRIGHT_CHARTS"] == str(tmp_path / "store")


def test_text_from_the_cluster_cannot_steer_the_terminal(capsys):
    Screen().tell("status", "Event [bold]x", detail="one\x1b[2J\ntwo")
    assert capsys.readouterr().out.endswith("Event [bold]x  one [2J two\n")
