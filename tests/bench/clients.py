"""Load generators and a single-request client. Every response is validated."""

import http.client
import json
import os
import statistics
import subprocess
import tempfile
import time
from typing import NamedTuple

from servers import BENCH_DIRECTORY, CLIENT_CORE, PEER_DIRECTORY

DURATION_SECONDS = int(os.environ.get("BENCH_SECONDS", "4"))
ROUND_COUNT = 3
CONNECTION_COUNT = 32
HEADERS = {"Content-Type": "application/json", "A2A-Version": "1.0"}

HELLO_PART = {"text": "Hello, A2A!"}
COMPLETED = "TASK_STATE_COMPLETED"
REVERSE_FRAGMENTS = ("!A2A ,olleH", COMPLETED)


def build_send_params(*parts, configuration=None, **fields):
    message = {"messageId": "ID_HERE", "role": "ROLE_USER", "parts": parts, **fields}
    return {"message": message} | ({"configuration": configuration} if configuration else {})


def build_rpc(method, parameters):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}


def build_send(*parts, **fields):
    return build_rpc("SendMessage", build_send_params(*parts, **fields))


def build_stream(*parts):
    return build_rpc("SendStreamingMessage", build_send_params(*parts))


def encode_json(body):
    return json.dumps(body, separators=(",", ":"))


class Result(NamedTuple):
    success_count: int
    rate: float
    p50: float
    p99: float


def run_load_generator(command):
    output = subprocess.run(["taskset", "-c", CLIENT_CORE, *map(str, command)], capture_output=True, check=True).stdout
    success_count, failure_count, seconds, p50, p99 = map(float, output.rpartition(b"result ")[2].split())
    if failure_count or not success_count:
        raise RuntimeError(f"{failure_count:.0f} invalid and {success_count:.0f} valid responses from {command}")
    return Result(int(success_count), success_count / seconds, p50, p99)


def run_wrk(
    server,
    *bodies,
    expected=REVERSE_FRAGMENTS,
    path="/",
    connections=CONNECTION_COUNT,
    seconds=DURATION_SECONDS,
    headers=None,
):
    with tempfile.NamedTemporaryFile("w") as file:
        print(*map(encode_json, bodies or [build_send(HELLO_PART)]), sep="\n", file=file, flush=True)
        options = [f"-H{name}: {value}" for name, value in (HEADERS | (headers or {})).items()]
        options += ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "60s", "-s", BENCH_DIRECTORY / "load.lua"]
        return run_load_generator(
            ["wrk", *options, f"http://127.0.0.1:{server.port}{path}", "--", file.name, *expected]
        )


def run_grpc_load(server):
    return run_load_generator([PEER_DIRECTORY / "grpc-load", server.port, CONNECTION_COUNT, DURATION_SECONDS])


def run_interleaved(*benchmarks):
    """Runs `benchmarks` in round-robin order for ROUND_COUNT rounds. Returns the median results of each."""
    rounds = [[benchmark() for benchmark in benchmarks] for _ in range(ROUND_COUNT)]
    return [Result(*map(statistics.median, zip(*results, strict=True))) for results in zip(*rounds, strict=True)]


class Connection:
    def __init__(self, server, path="/"):
        self.http = http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)
        self.path = path

    def post_request(self, body):
        self.http.request("POST", self.path, body if isinstance(body, bytes) else encode_json(body).encode(), HEADERS)
        return self.http.getresponse()

    def call_method(self, body):
        reply = json.load(self.post_request(body))
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply["result"]

    def send_task(self, body, state=COMPLETED):
        task = self.call_method(body)["task"]
        if task["status"]["state"] != state:
            raise RuntimeError(task["status"])
        return task

    def measure_latency(self, body, expected=(COMPLETED,), repeat_count=5):
        """Returns the median latency in seconds, excluding this client's JSON encoding and decoding."""
        encoded = encode_json(body).encode()
        durations = []
        for _ in range(repeat_count):
            start = time.perf_counter()
            reply = self.post_request(encoded).read()
            durations.append(time.perf_counter() - start)
            if not all(text.encode() in reply for text in expected):
                raise RuntimeError(reply[-500:])
        return statistics.median(durations)
