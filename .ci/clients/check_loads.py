"""Under each load, a server capped at 4 GB of address space stays below 500 MB, answers a
small request, and obeys SIGTERM. Name loads after the binary to run only those."""

import asyncio
import json
import re
import resource
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from server import Server

MOST_MB = 500
MOST_THREADS = 20
PATIENCE_S = 120
SIZE = 16_000_000
CHAT, COMPLETIONS = "/v1/chat/completions", "/v1/completions"
HI = '"messages": [{"role": "user", "content": "Hi"}]'
# Room for prompts of 4 million tokens, in blocks of one token: the most that a prompt can cost.
VAST = {"engine": {"block_size": 1, "num_gpu_blocks": 5_000_000}}

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Client:
    """Speaks HTTP/1.0, so that a reply ends with its connection."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.port = int(server.url.rsplit(":", 1)[1])
        self.writers: list[asyncio.StreamWriter] = []

    async def connect(self) -> Connection:
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        self.writers.append(writer)
        return reader, writer

    async def send(self, path: str, body: bytes, share: float = 1) -> Connection:
        """Send this share of a request's body."""
        reader, writer = await self.connect()
        method = "POST" if body else "GET"
        writer.write(f"{method} {path} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n".encode())
        sent = memoryview(body)[: int(len(body) * share)]
        for start in range(0, len(sent), 1 << 18):
            writer.write(sent[start : start + (1 << 18)])
            await writer.drain()
        return reader, writer

    async def statuses(self, count: int, path: str, body: bytes) -> Counter[int]:
        """Send a request many times at once, and leave the connections open."""

        async def one() -> int:
            reader, _ = await self.send(path, body)
            return int((await reader.readline()).split()[1])

        return Counter(await asyncio.gather(*(one() for _ in range(count))))

    async def small(self) -> None:
        assert await self.statuses(1, CHAT, f'{{{HI}, "max_tokens": 2}}'.encode()) == {200: 1}

    async def is_quiet(self) -> bool:
        reader, _ = await self.send("/metrics", b"")
        levels = re.findall(rb"vllm:num_requests_\w+\{.*\} (\S+)", await reader.read())
        return set(levels) == {b"0.0"}

    def leave(self) -> None:
        while self.writers:
            self.writers.pop().transport.abort()

    def status(self, field: str) -> int:
        text = Path(f"/proc/{self.server.process.pid}/status").read_text()
        return int(text.split(f"{field}:")[1].split()[0])


def filled(start: str, item: str, end: str) -> bytes:
    return (start + item * (SIZE // len(item)) + end).encode()


async def large_bodies(client: Client) -> None:
    """16 bodies of 16 MB at once, of each shape that is costly to read."""
    bodies = [
        (COMPLETIONS, filled('{"prompt": [', "1,", "1]}")),
        (COMPLETIONS, filled('{"prompt": [', "[],", "[]]}")),
        (COMPLETIONS, filled('{"prompt": "', ".", '"}')),
        (COMPLETIONS, filled('{"prompt": "a", "max_tokens": [', "1,", "1]}")),
        (COMPLETIONS, filled('{"prompt": ["a", ["', "\x7f", '"]]}')),
        (CHAT, filled(f'{{{HI}, "tools": [', '{"a":1e15},', "1]}")),
        (CHAT, filled('{"messages": [', '{"role":""},', '{"role":""}]}')),
    ]
    for path, body in bodies:
        statuses, _ = await asyncio.gather(client.statuses(16, path, body), client.small())
        assert statuses.keys() <= {400, 503}, (body[:40], statuses)


async def half_sent(client: Client) -> None:
    """100 such bodies, half sent. Each is refused or times out."""
    body = filled('{"prompt": [', "1,", "1]}")
    sent = await asyncio.gather(*(client.send(COMPLETIONS, body, 0.5) for _ in range(100)))
    await client.small()
    statuses = {int((await reader.readline()).split()[1]) for reader, _ in sent}
    assert statuses == {408, 503}, statuses


async def endless_chats(client: Client) -> None:
    """2,000 one-word chats with no end, then all closed."""
    body = f'{{{HI}, "ignore_eos": true}}'.encode()
    await asyncio.gather(*(client.send(CHAT, body) for _ in range(2000)))
    assert await client.statuses(1, "/v1/models", b"") == {200: 1}
    while await client.is_quiet():
        await asyncio.sleep(0.1)
    client.leave()
    while not await client.is_quiet():
        await asyncio.sleep(0.1)


async def idle(client: Client) -> None:
    """1,100 idle connections, with 1,024 files allowed. All are closed in the end."""
    connections = [await client.connect() for _ in range(1100)]
    for _, writer in connections[::2]:
        writer.write(b"GET /health HTTP/1.1\r\n")
    await client.small()
    assert client.server.process.stderr
    assert "924 connections are open" in client.server.process.stderr.readline()
    for reader, _ in connections:
        with suppress(ConnectionResetError):
            await reader.read()


async def long_prompts(client: Client) -> None:
    """Prompts of 4 million tokens that fit, with their ids asked for and never read."""
    for first in range(4):
        body = {"prompt": [first] * 4_000_000, "return_token_ids": True, "stream": True}
        assert (await client.statuses(8, COMPLETIONS, json.dumps(body).encode())).keys() <= {
            200,
            503,
        }
    client.leave()


async def many_choices(client: Client) -> None:
    """1,000 requests for 128 choices each: more than may be in flight."""
    body = json.dumps({"prompt": "a", "n": 128, "max_tokens": 2000, "stream": True}).encode()
    assert (await client.statuses(1000, COMPLETIONS, body)).keys() == {200, 503}
    assert await client.statuses(1, "/health", b"") == {200: 1}
    client.leave()


async def unread_streams(client: Client) -> None:
    """200 streams that nobody reads, from a cluster that makes tokens faster than the clock."""
    body = f'{{{HI}, "ignore_eos": true, "stream": true}}'.encode()
    assert await client.statuses(200, CHAT, body) == {200: 200}
    await asyncio.sleep(5)


def check(
    load: Callable[[Client], Awaitable[None]],
    scenario: dict[str, Any],
    *flags: str,
    files: str = "",
) -> None:
    if sys.argv[2:] and load.__name__ not in sys.argv[2:]:
        return

    async def run(server: Server) -> str:
        client = Client(server)
        await load(client)
        await client.small()
        megabytes, threads = client.status("VmHWM") * 1024 // 10**6, client.status("Threads")
        assert megabytes < MOST_MB and threads < MOST_THREADS, (load.__name__, megabytes, threads)
        # Whatever connections the load has left are still open.
        server.process.terminate()
        assert server.process.stdout
        server.report = await asyncio.to_thread(json.load, server.process.stdout)
        client.leave()
        return f"{megabytes} MB at most, {threads} threads"

    start = time.monotonic()
    with Server(scenario, "--drain", "100ms", *flags, ulimit=f"-v 4000000 {files}") as server:
        figures = asyncio.run(asyncio.wait_for(run(server), PATIENCE_S))
    print(f"{load.__name__}: {figures}, {time.monotonic() - start:.0f} s: ok", flush=True)


_, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
check(large_bodies, {})
check(half_sent, {})
check(endless_chats, {})
check(idle, {}, files="-n 1024")
with tempfile.TemporaryDirectory() as folder:
    check(long_prompts, VAST, "--kv-events", "0", "--record", f"{folder}/traffic.yaml")
check(many_choices, {})
check(
    unread_streams,
    {"engine": {"num_gpu_blocks": 10**8}, "timing": {"kind": "constant", "pass_ms": 0.001}},
)
