"""A pyzmq subscriber follows a worker's cache, as a KV-aware router would, and must
predict every request's cache hit from the events alone."""

import random
from typing import Any

import msgpack
import openai
import zmq
from server import Server

BLOCK = 4
SCENARIO = {
    "cluster": {"workers": 2},
    "engine": {"block_size": BLOCK, "num_gpu_blocks": 24},
    "timing": {"kind": "constant", "pass_ms": 1},
}


class Index:
    """The prefixes that one worker holds."""

    def __init__(self, address: str, topic: str = "") -> None:
        self.socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)
        self.topic = topic.encode()
        self.socket.subscribe(self.topic)
        self.socket.connect(address)
        self.prefixes: dict[int, tuple[int, ...]] = {}
        self.sequence: int | None = None
        self.removed = 0

    def listen(self) -> None:
        while self.socket.poll(300):
            self.take(*self.socket.recv_multipart())

    def replay(self, address: str, first: int) -> None:
        """Ask for all messages from `first` on, as a router that has seen a gap does."""
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
        with socket:
            socket.rcvtimeo = 30_000
            socket.connect(address)
            socket.send_multipart([b"", first.to_bytes(8, "big")])
            self.sequence = first - 1
            while (frames := socket.recv_multipart()) != [b"", b"", b"\xff" * 8, b""]:
                self.take(*frames[1:])

    def take(self, topic: bytes, number: bytes, payload: bytes) -> None:
        assert topic == self.topic and len(number) == 8
        assert self.sequence in (None, int.from_bytes(number, "big") - 1)
        self.sequence = int.from_bytes(number, "big")
        time, events, rank = msgpack.unpackb(payload)
        assert isinstance(time, float) and rank == 0
        for event in events:
            self.apply(event)

    def apply(self, event: dict[str, Any]) -> None:
        assert event["medium"] == "GPU"
        if event["type"] == "BlockRemoved":
            (gone,) = event["block_hashes"]
            self.removed += self.prefixes.pop(gone, None) is not None
            return
        assert event["type"] == "BlockStored" and event["block_size"] == BLOCK
        assert event["lora_id"] is None and event["lora_name"] is None
        assert len(event["token_ids"]) == BLOCK * len(event["block_hashes"])
        parent = event["parent_block_hash"]
        prefix = () if parent is None else self.prefixes[parent]
        for index, block in enumerate(event["block_hashes"]):
            prefix += tuple(event["token_ids"][index * BLOCK : (index + 1) * BLOCK])
            self.prefixes[block] = prefix

    def hit(self, prompt: list[int]) -> int:
        known, hit = set(self.prefixes.values()), 0
        while hit + BLOCK < len(prompt) and tuple(prompt[: hit + BLOCK]) in known:
            hit += BLOCK
        return hit


def await_subscription(api: openai.OpenAI, cache: Index) -> None:
    """A subscription takes a moment to arrive, and what is sent before it is lost."""
    for attempt in range(100):
        api.completions.create(model="kvscope", prompt=[attempt] * 5, max_tokens=1)
        cache.listen()
        if cache.prefixes:
            break


with Server(SCENARIO, "--worker-ports", "0", "--kv-events", "0") as server:
    _, idle_events, url, events_address = (server.next_address() for _ in range(4))
    idle, cache = Index(idle_events), Index(events_address)
    transport = openai.DefaultHttpxClient(trust_env=False)
    api = openai.OpenAI(base_url=f"{url}/v1", api_key="-", http_client=transport)
    await_subscription(api, cache)
    choose, hits = random.Random(0), 0
    for _turn in range(25):
        parts = [[1000 + choose.randrange(3)] * 9 for _ in range(3)]
        tokens = [token for part in parts for token in part]
        expected = cache.hit(tokens)
        reply = api.completions.create(model="kvscope", prompt=tokens, max_tokens=9)
        assert reply.usage and reply.usage.prompt_tokens_details
        assert reply.usage.prompt_tokens_details.cached_tokens == expected
        hits += expected
        cache.listen()
    idle.listen()
    assert hits and cache.removed and len(cache.prefixes) <= 24 and not idle.prefixes
print(f"pyzmq: predicted {hits} cached tokens through {cache.removed} evictions: ok")

# A subscriber that comes late learns the same from the replay socket, long replies included.
ROOMY = {**SCENARIO, "cluster": {"workers": 1}, "engine": {"block_size": BLOCK}}
with Server(
    ROOMY, "--kv-events", "0", "--kv-replay", "0", "--kv-topic", "kv@{worker}:{port}"
) as server:
    events_address, replay_address = server.next_address(), server.next_address()
    named = f"kv@0:{server.url.rsplit(':', 1)[1]}"
    cache = Index(events_address, named)
    api = openai.OpenAI(base_url=f"{server.url}/v1", api_key="-", http_client=transport)
    await_subscription(api, cache)
    body = {"prompt": [7] * 9, "max_tokens": 400, "return_token_ids": True}
    said = transport.post(f"{server.url}/v1/completions", json=body).json()["choices"][0]
    cache.listen()
    late = Index(events_address, named)
    late.replay(replay_address, 0)
    assert late.sequence == cache.sequence and cache.prefixes.items() <= late.prefixes.items()
    assert late.hit(said["prompt_token_ids"] + said["token_ids"]) == 408
print("pyzmq: a topic, and a replay: ok")

# A client that goes in mid-pass leaves its blocks in the cache, so they must be announced too.
SLOW = {**SCENARIO, "cluster": {"workers": 1}, "timing": {"kind": "constant", "pass_ms": 500}}
with Server(SLOW, "--worker-ports", "0", "--kv-events", "0") as server:
    url, cache = server.next_address(), Index(server.next_address())
    api = openai.OpenAI(base_url=f"{url}/v1", api_key="-", http_client=transport)
    await_subscription(api, cache)
    tokens = list(range(1000, 1017))
    api.completions.create(model="kvscope", prompt=tokens, stream=True).close()
    api.completions.create(model="kvscope", prompt=[1], max_tokens=2)
    cache.listen()
    assert cache.hit(tokens) == 16
print("pyzmq: heard of the blocks of a client that left: ok")
