"""Runs `kvscope serve` on free loopback ports for the length of a `with` block."""

import json
import subprocess
import sys
from typing import Any, Self


class Server:
    """The binary is the script's first argument. `report` is set once the block ends."""

    def __init__(self, scenario: dict[str, Any], *flags: str, ulimit: str = "") -> None:
        command = [sys.argv[1], "serve", "-", "--port", "0", "--headless", "--json"]
        if ulimit:
            command = ["bash", "-c", f'ulimit {ulimit} && exec "$0" "$@"', *command]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            [*command, *flags], stdin=pipe, stdout=pipe, stderr=pipe, text=True
        )
        self.scenario = scenario
        self.url = ""
        self.report: dict[str, Any] = {}

    def __enter__(self) -> Self:
        assert self.process.stdin
        with self.process.stdin as stdin:
            json.dump(self.scenario, stdin)
        self.url = self.next_address()
        return self

    def next_address(self) -> str:
        """The next socket that the server announces."""
        assert self.process.stderr
        said = []
        for line in self.process.stderr:
            if "://" in line:
                return str(line.split()[-1])
            said.append(line)
        raise SystemExit(f"the server did not start: {''.join(said)}")

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            self.process.kill()
            return
        assert self.process.stdout
        if not self.report:
            self.process.terminate()
            self.report = json.load(self.process.stdout)
        assert self.process.wait(timeout=60) == 0
