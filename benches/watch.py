#!/usr/bin/env python3
"""What `kvscope watch` costs on 64 servers, with its dashboard on a terminal of 200x50. Linux only.

Each server is a port on loopback that plays a recording of a real vLLM, round and round. Needs openssl.
"""

import contextlib
import gzip
import itertools
import os
import pty
import re
import ssl
import subprocess
import tempfile
import termios
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from measure import PROJECT, header, output_of, parser_for, row

SERVERS = 64
# Each case's name, its scheme and its flags. The last fills its history, to show where memory ends.
CASES = [
    ("HTTP", "http", []),
    ("HTTPS", "https", []),
    ("HTTP, recorded", "http", ["--record", "scrapes.txt"]),
    ("HTTP, recorded as gzip", "http", ["--record", "scrapes.txt.gz"]),
    ("HTTP, every 100 ms, 1 MB of history", "http", ["--interval", "100ms", "--history-mb", "1"]),
]


@dataclass(frozen=True)
class Usage:
    """A process at one moment, and the scrapes that it had made by then."""

    at_s: float
    cpu_s: float
    mib: float
    scrapes: int


class Fleet:
    """The servers."""

    def __init__(self, scheme: str, scratch: Path) -> None:
        """Start them, each at its own place in the recording."""
        recording = gzip.decompress((PROJECT / "tests/scrapes/kv-starved.txt.gz").read_bytes())
        self.replies = re.split(rb"# scrape .*\n", recording)[1:]
        self.served = [0] * SERVERS
        self.tls = tls_context(scratch) if scheme == "https" else None
        self.urls = [f"{scheme}://127.0.0.1:{self.serve(number)}" for number in range(SERVERS)]

    def serve(self, number: int) -> int:
        """Start one, and give its port."""
        replies = itertools.islice(itertools.cycle(self.replies), number, None)
        served = self.served

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self) -> None:
                with contextlib.suppress(OSError):
                    super().handle()

            def do_GET(self) -> None:
                body = next(replies)
                self.wfile.write(
                    b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body) + body
                )
                served[number] += 1

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if self.tls:
            server.socket = self.tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[3600], daemon=True).start()
        return server.server_port


def tls_context(scratch: Path) -> ssl.SSLContext:
    """Make a certificate for loopback, and serve with it."""
    key, certificate = scratch / "key.pem", scratch / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=loopback"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    output_of(
        [*request.split(), *extensions.split(), "-keyout", str(key), "-out", str(certificate)]
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


def usage_after(seconds: float, pid: int, fleet: Fleet) -> Usage:
    """Wait, then read the user and system time of all its threads, and its resident memory."""
    time.sleep(seconds)
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    cpu_s = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    mib = int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20
    return Usage(time.monotonic(), cpu_s, mib, sum(fleet.served))


def drain(terminal: int) -> None:
    """Read the screen until the program ends."""
    with contextlib.suppress(OSError):
        while os.read(terminal, 1 << 16):
            pass


def watch(command: list[str], fleet: Fleet, scratch: str, seconds: float) -> list[Usage]:
    """Give its usage once it has started, half-way, and at the end."""
    terminal, screen = pty.openpty()
    termios.tcsetwinsize(screen, (50, 200))
    threading.Thread(target=drain, args=[terminal], daemon=True).start()
    environment = {"TERM": "xterm-256color", "SSL_CERT_FILE": "certificate.pem"}
    command = ["setsid", "--ctty", *command, *fleet.urls]
    with subprocess.Popen(
        command, stdin=screen, stdout=screen, stderr=screen, cwd=scratch, env=environment
    ) as child:
        try:
            return [usage_after(wait, child.pid, fleet) for wait in (2.5, seconds / 2, seconds / 2)]
        finally:
            child.terminate()


def main() -> None:
    """Print each case's share of a core, and its memory."""
    parser = parser_for(__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="the length of each case")
    options = parser.parse_args()
    header("Case", "Scrapes/s", "Share of a core", "MiB half-way", "MiB at the end")
    for name, scheme, flags in CASES:
        if not re.search(options.only, name):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            command = [str(options.binary.resolve()), "watch", *flags]
            first, half, last = watch(
                command, Fleet(scheme, Path(scratch)), scratch, options.seconds
            )
        seconds = last.at_s - first.at_s
        rate, share = (last.scrapes - first.scrapes) / seconds, (last.cpu_s - first.cpu_s) / seconds
        row(name, f"{rate:.0f}", f"{share:.1%}", f"{half.mib:.0f}", f"{last.mib:.0f}")


if __name__ == "__main__":
    main()
