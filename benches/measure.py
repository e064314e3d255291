"""What the benchmarks share: the cost of a process, and tables in Markdown. Needs GNU time."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PROJECT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Cost:
    """CPU seconds of all threads, and peak memory in MiB beyond that of an idle run."""

    cpu_s: float
    mib: float


@dataclass(frozen=True)
class Kvscope:
    """The binary, and a folder to write its scenarios in."""

    binary: Path
    scratch: Path

    def command(self, scenario: Json, name: str = "scenario") -> list[str]:
        """Give the command that runs a scenario."""
        path = self.scratch / f"{name}.yaml"
        path.write_text(json.dumps(scenario), encoding="utf-8")
        return [str(self.binary), "run", str(path), "--json"]

    def report(self, scenario: Json) -> Json:
        """Run a scenario for its results."""
        report: Json = json.loads(output_of(self.command(scenario)))
        return report


def output_of(command: Sequence[str], given: str = "") -> str:
    """Run a command for its stdout."""
    ran = subprocess.run(command, input=given, capture_output=True, text=True, check=False)
    if ran.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{ran.stderr}")
    return ran.stdout


def cpu_seconds(command: Sequence[str]) -> float:
    """Run a command for its user and system time, start-up included."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime


def peak_mib(command: Sequence[str]) -> float:
    """Run a command under GNU time, since a child of Python starts with Python's peak."""

    def peak(command: Sequence[str]) -> float:
        timed = output_of(["time", "-f", "\n%M", "-o", "/dev/stdout", "-a", *command])
        return int(timed.splitlines()[-1]) / 1024

    return peak(command) - peak([command[0], "--help"])


def costs(commands: Sequence[Sequence[str]], runs: int) -> list[Cost]:
    """Take turns, so that all meet the same noise, and keep each one's least CPU time."""
    memory = [peak_mib(command) for command in commands]
    rounds = [[cpu_seconds(command) for command in commands] for _ in range(runs)]
    return [Cost(min(times), mib) for *times, mib in zip(*rounds, memory, strict=True)]


def merged(base: Json, *changes: Json) -> Json:
    """Override keys, at any depth."""
    result = dict(base)
    for key, value in (item for change in changes for item in change.items()):
        is_nested = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if is_nested else value
    return result


def row(*cells: object) -> None:
    """Print a row of a table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*titles: str) -> None:
    """Start a table of names and numbers."""
    row(*titles)
    row("---", *["--:"] * (len(titles) - 1))


def parser_for(doc: str | None) -> argparse.ArgumentParser:
    """Start a command line with the options that all benchmarks have."""
    parser = argparse.ArgumentParser(
        description=doc, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", type=Path, default=PROJECT / "target/release/kvscope")
    parser.add_argument("--runs", type=int, default=3, help="how often to repeat a measurement")
    parser.add_argument("--only", default="", help="a pattern that a case's name must match")
    return parser
