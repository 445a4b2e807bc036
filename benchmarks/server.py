"""The server beside its peers, with MiniLM in int8. It has one core, and the clients another."""

from __future__ import annotations

import argparse
import asyncio
import base64
import contextlib
import functools
import itertools
import json
import os
import random
import socket
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import NamedTuple

import numpy as np
import psutil
import uvloop
from prometheus_client.parser import text_string_to_metric_families

import sequenceprocessing as sp

from . import server_peers
from .encoder_peers import MINILM
from .encoders import LEAST_COSINES, cosines, questions, short_texts
from .server_peers import CLIENTS, HOST
from .timing import ratio, seconds

CLIENT_CORE, SERVER_CORE = sorted(os.sched_getaffinity(0))[-2:]
IN_PROCESS = "`encode` in process"


class Server(NamedTuple):
    port: int
    process: psutil.Process


class Client:
    """HTTP/1.1 on one connection, at a cost that is small beside any server's."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    def send(self, texts: list[str]) -> None:
        """What OpenAI's client sends."""
        body = json.dumps({"model": "minilm", "input": texts, "encoding_format": "base64"})
        self.writer.write(
            f"POST /v1/embeddings HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )

    async def receive(self) -> tuple[int, bytes]:
        head = (await self.reader.readuntil(b"\r\n\r\n")).lower()
        length = int(head.split(b"content-length:")[1].split()[0])
        return int(head.split()[1]), await self.reader.readexactly(length)

    async def embed(self, texts: list[str]) -> np.ndarray:
        self.send(texts)
        status, body = await self.receive()
        if status != 200:
            raise RuntimeError(f"{status}: {body!r}")
        return vectors_in(body)

    async def batches_run(self) -> float:
        self.writer.write(f"GET /metrics HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode())
        families = text_string_to_metric_families((await self.receive())[1].decode())
        samples = (sample for family in families for sample in family.samples)
        return sum(s.value for s in samples if s.name.endswith("batch_tokens_count"))


def vectors_in(body: bytes) -> np.ndarray:
    items = json.loads(body)["data"]
    return np.array([np.frombuffer(base64.b64decode(i["embedding"]), "<f4") for i in items])


@contextlib.asynccontextmanager
async def connected(server: Server) -> AsyncIterator[Client]:
    client = Client(*await asyncio.open_connection(HOST, server.port))
    try:
        yield client
    finally:
        client.writer.close()


@contextlib.contextmanager
def on_the_servers_core() -> Iterator[None]:
    os.sched_setaffinity(0, [SERVER_CORE])
    try:
        yield
    finally:
        os.sched_setaffinity(0, [CLIENT_CORE])


@contextlib.asynccontextmanager
async def started(command_for: Callable[[int], list[str]]) -> AsyncIterator[Server]:
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "DO_NOT_TRACK": "1"}
    with on_the_servers_core():
        process = subprocess.Popen(command_for(port), env=environment, stdout=subprocess.DEVNULL)
    server = Server(port, psutil.Process(process.pid))
    try:
        deadline = time.monotonic() + 180
        while not await is_ready(server):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"this did not start: {process.args}")
            await asyncio.sleep(0.2)
        yield server
    finally:
        process.terminate()
        process.wait()


async def is_ready(server: Server) -> bool:
    with contextlib.suppress(OSError, RuntimeError):
        async with connected(server) as client:
            return len(await client.embed(["ready?"])) == 1
    return False


@functools.cache
def embedder() -> sp.Embedder:
    return sp.Embedder(MINILM, precision="int8")


def long_texts() -> list[str]:
    return [" ".join(questions()[start : start + 40]) for start in range(2048)]


async def crowd(server: Server, texts: list[str], clients: int) -> tuple[float, np.ndarray]:
    """The seconds in which clients, each sending one text after another, get these vectors."""
    vectors = np.empty((len(texts), 384), np.float32)
    waiting = iter(enumerate(texts))

    async def one_client() -> None:
        while share := list(itertools.islice(waiting, 1)):  # llama.cpp closes after 100 requests
            async with connected(server) as client:
                for place, text in itertools.chain(share, itertools.islice(waiting, 98)):
                    vectors[place] = await client.embed([text])

    start = time.perf_counter()
    await asyncio.gather(*(one_client() for _ in range(clients)))
    return time.perf_counter() - start, vectors


async def throughput(ours: Server, arguments: argparse.Namespace) -> None:
    commands = {"plain ASGI on ONNX Runtime": server_peers.plain}
    if arguments.infinity:
        commands["Infinity"] = functools.partial(server_peers.infinity, arguments.infinity)
    if arguments.llama_cpp:
        commands["llama.cpp"] = functools.partial(server_peers.llama_cpp, arguments.llama_cpp)
    texts = short_texts() * 4
    exact = sp.Embedder(MINILM).encode(texts)
    for name, command in commands.items():  # one at a time, since an idle peer may poll
        times: dict[str, list[float]] = {"": [], name: [], IN_PROCESS: []}
        async with started(command) as peer:
            for _ in range(arguments.rounds + 1):
                for who, server in (("", ours), (name, peer)):
                    peer.process.resume() if server is peer else peer.process.suspend()
                    elapsed, vectors = await crowd(server, texts, CLIENTS)
                    assert cosines(exact, vectors).min() > LEAST_COSINES["int8"], who
                    times[who].append(elapsed)
                    if server is ours:
                        with on_the_servers_core():
                            times[IN_PROCESS].append(seconds(lambda: embedder().encode(texts), 1))
        for other in (name, IN_PROCESS):
            r = ratio("", "", times[""][1:], {other: times[other][1:]})
            print(
                f"{CLIENTS} clients: {len(texts) / r.ours_seconds:.0f} texts/s; {other}: "
                f"{len(texts) / r.peer_seconds:.0f}; {r.ratio:.2f} ({r.low:.2f}–{r.high:.2f})"
            )


async def latency(ours: Server, arguments: argparse.Namespace) -> None:
    over_http, in_process = [], []
    async with connected(ours) as client:
        for _ in range(arguments.rounds):
            for text in short_texts():
                start = time.perf_counter()
                await client.embed([text])
                over_http.append(time.perf_counter() - start)
            with on_the_servers_core():
                calls = (functools.partial(embedder().encode, [text]) for text in short_texts())
                in_process += [seconds(call, 1) for call in calls]
    call = statistics.median(in_process)
    added = statistics.median(over_http) - call
    print(f"one client: HTTP adds {added * 1e3:.2f} ms to {call * 1e3:.2f}: {added / call:.2f}")


async def fairness(ours: Server, _: argparse.Namespace) -> None:
    waits = []
    async with connected(ours) as heavy, connected(ours) as light:
        start, before = time.perf_counter(), await light.batches_run()
        work = asyncio.ensure_future(heavy.embed(long_texts()))
        for text in itertools.cycle(short_texts()):
            await asyncio.sleep(random.uniform(0.05, 0.15))
            asked = time.perf_counter()
            await light.embed([text])
            if work.done():
                break
            waits.append(time.perf_counter() - asked)
        await work
        batch = (time.perf_counter() - start) / (await light.batches_run() - before)
    median, worst = statistics.median(waits), max(waits)
    print(
        f"beside 2,048 long texts, {len(waits)} short requests: the median takes "
        f"{median * 1e3:.0f} ms, and the slowest {worst * 1e3:.0f}; a batch, {batch * 1e3:.0f}"
    )


async def overload(ours: Server, arguments: argparse.Namespace) -> None:
    """Requests of 32 texts come by the clock, whatever is answered. One client in five hangs up."""
    texts, size = short_texts(), 32
    expected = embedder().encode(texts)
    outcomes: Counter[object] = Counter()

    async def visit() -> None:
        chosen = random.sample(range(len(texts)), size)
        async with connected(ours) as client:
            client.send([texts[i] for i in chosen])
            if random.random() < 0.2:
                await asyncio.sleep(random.uniform(0, 0.2))
                outcomes["hung up"] += 1
                return
            status, body = await client.receive()
        outcomes[status] += 1
        if status == 200:
            np.testing.assert_allclose(vectors_in(body), expected[chosen], rtol=0, atol=1e-6)

    async with connected(ours) as client:
        start = time.perf_counter()
        await client.embed(texts * 4)
        interval = (time.perf_counter() - start) / (len(texts) * 4) * size / 2
    visits, megabytes = [], {}
    start = time.perf_counter()
    for count in range(int(arguments.minutes * 60 / interval)):
        await asyncio.sleep(start + count * interval - time.perf_counter())
        visits.append(asyncio.ensure_future(visit()))
        megabytes[int(count * interval / 60)] = round(ours.process.memory_info().rss / 1e6)
    await asyncio.gather(*visits)
    assert set(outcomes) <= {200, 429, "hung up"}, outcomes
    print(f"twice its capacity: {dict(outcomes)}; MB after each minute: {[*megabytes.values()]}")


ROWS: dict[str, Callable[[Server, argparse.Namespace], Awaitable[None]]] = {
    row.__name__: row for row in (throughput, latency, fairness, overload)
}


async def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.server", description=__doc__)
    parser.add_argument("rows", nargs="+", choices=ROWS)
    parser.add_argument("--infinity", metavar="PROGRAM", help="the path of infinity_emb")
    parser.add_argument("--llama-cpp", metavar="PROGRAM", help="the path of llama-server")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--minutes", type=float, default=5, help="of overload")
    arguments = parser.parse_args()
    random.seed(0)
    sp.set_num_threads(1)
    async with started(server_peers.ours) as ours:
        for row in arguments.rows:
            await ROWS[row](ours, arguments)


if __name__ == "__main__":
    uvloop.run(main())
