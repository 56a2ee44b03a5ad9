"""Memory and processor time of processes with their descendants, from Linux's /proc."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


def cpu_seconds(pids: Iterable[int]) -> float:
    """Includes children that have ended, such as Helm."""
    return sum(_family(pids).values()) / _TICKS_PER_SECOND


def memory_mib(pids: Iterable[int], measure: Literal["Pss", "Rss"] = "Pss") -> float:
    kib = 0
    for pid in _family(pids):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
            kib += sum(int(line.split()[1]) for line in lines if line.startswith(f"{measure}:"))
    return kib / 1024


def available_mib() -> float:
    """What the machine could still give to programs."""
    [line] = (line for line in Path("/proc/meminfo").read_text().splitlines() if line.startswith("MemAvailable:"))
    return int(line.split()[1]) / 1024


def machine_seconds() -> float:
    """Processor time that the whole machine has used or had stolen."""
    user, nice, system, _idle, _waiting, *rest = map(int, Path("/proc/stat").read_text().split()[1:9])
    return (user + nice + system + sum(rest)) / _TICKS_PER_SECOND


def _family(roots: Iterable[int]) -> dict[int, int]:
    """Clock ticks by pid."""
    ticks: dict[int, int] = {}
    children: dict[int, list[int]] = {}
    for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError), open(f"/proc/{pid}/stat", "rb") as stat:
            fields = stat.read().rpartition(b")")[2].split()
            if fields:
                children.setdefault(int(fields[1]), []).append(pid)
                ticks[pid] = sum(map(int, fields[11:15]))
    family = [pid for pid in roots if pid in ticks]
    for pid in family:
        family += children.get(pid, [])
    return {pid: ticks[pid] for pid in family}
