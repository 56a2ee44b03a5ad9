"""Samples by metric and contender. They are shown and saved as they come, so an interrupted run loses nothing."""

import statistics
import sys
import time
from pathlib import Path

import orjson


class Results:
    def __init__(self, path: Path | None = None) -> None:
        self.about: dict[str, object] = {}
        self.samples: dict[str, dict[str, list[float]]] = {}
        self.failures: list[str] = []
        self._path = path
        self._began = time.monotonic()
        self._line: tuple[str, str] | None = None

    def add(self, metric: str, contender: str, value: float) -> None:
        self.samples.setdefault(metric, {}).setdefault(contender, []).append(round(value, 2))
        scenario, _, measure = metric.partition(".")
        if self._line != (scenario, contender):
            self.say(f"{contender:<10} {scenario:<10}", end="")
            self._line = scenario, contender
        print(f" {measure}={number(value)}", end="", file=sys.stderr, flush=True)

    def fail(self, message: str) -> None:
        self.failures.append(message)
        self.say(f"FAILED {message}")

    def say(self, text: str, end: str = "\n") -> None:
        self._end_line()
        print(f"[{time.monotonic() - self._began:4.0f} s] {text}", end=end, file=sys.stderr, flush=True)

    def end_turn(self) -> None:
        self._end_line()
        if self._path:
            content = {"about": self.about, "samples": self.samples, "failures": self.failures}
            self._path.write_bytes(orjson.dumps(content, option=orjson.OPT_INDENT_2))

    def of(self, metric: str, contender: str) -> list[float]:
        return self.samples.get(metric, {}).get(contender, [])

    def _end_line(self) -> None:
        if self._line:
            print(file=sys.stderr)
        self._line = None


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 10 or value == int(value) else f"{value:.1f}"


def summary(samples: list[float], unit: str = "") -> str:
    """The median, and the range where there is one."""
    if not samples:
        return ""
    low, high = number(min(samples)), number(max(samples))
    return f"{number(statistics.median(samples))} {unit}".strip() + ("" if low == high else f" ({low} to {high})")
