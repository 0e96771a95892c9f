"""Soak test: ten minutes of mixed requests and hot reloads, to detect resource leaks."""

import os
import time

from clients import HELLO_PART, Connection, build_rpc, build_send, build_stream, run_wrk
from features import build_op
from scale import MB, NON_BLOCKING
from servers import Warren, build_variant

DURATION_SECONDS = int(os.environ.get("SOAK_SECONDS", "600"))

HEALTHY_AGENTS = ("reverse", "echo", "ticker", "probe")

# Retention keeps the disk from filling, and is exercised too.
CONFIG = """
server.retention = "30s"
tenants.default.default_agent = "reverse"
tenants.default.agents.probe.agents = ["reverse"]
"""


def set_skill(skill, body):
    body["params"]["metadata"] = {"skill": skill}
    return body


REQUEST_MIX = [
    build_send(HELLO_PART),
    set_skill("tick", build_stream({"data": {"chunks": 20}})),
    set_skill("tick", build_stream({"data": {"chunks": 2, "delayMs": 5}})),
    set_skill("echo", build_send({"text": "x" * 20_000})),
    set_skill("probe", build_send(build_op("end", state="input-required"))),
    set_skill("probe", build_send(build_op("state-set", key="key", value="value", scope="context"))),
    set_skill("probe", build_send(build_op("send", address="reverse", **HELLO_PART))),
    build_rpc("ListTasks", {"pageSize": 5}),
]


def check_none_failed(host):
    for agent in HEALTHY_AGENTS:
        client = Connection(host, f"/agents/{agent}")
        failed_page = client.call_method(build_rpc("ListTasks", {"status": "TASK_STATE_FAILED", "pageSize": 1}))
        client.http.close()
        if failed_page["totalSize"]:
            raise RuntimeError(failed_page)


def run_soak():
    samples = []
    with Warren(*HEALTHY_AGENTS, "misbehave", config=CONFIG) as host:
        # The first ListTasks response must contain a task state.
        Connection(host).send_task(build_send(HELLO_PART))
        deadline = time.monotonic() + DURATION_SECONDS
        while time.monotonic() < deadline:
            host.write_plugin("reverse", build_variant("reverse", time.time_ns()))
            run_wrk(host, *REQUEST_MIX, expected=["TASK_STATE_"], seconds=5)
            check_none_failed(host)
            faulty_client = Connection(host, "/agents/misbehave")
            for case in ("panic", "hog", "recurse"):
                faulty_client.send_task(build_send({"text": case}), "TASK_STATE_FAILED")
            spinning_task = faulty_client.call_method(build_send({"text": "spin"}, configuration=NON_BLOCKING))["task"]
            faulty_client.call_method(build_rpc("CancelTask", {"id": spinning_task["id"]}))
            faulty_client.http.close()
            samples.append((host.read_memory_bytes() / MB, host.count_descriptors(), host.count_mappings()))
    window_size = max(len(samples) // 5, 1)
    for name, values in zip(("memory, MB", "descriptors", "mappings"), zip(*samples, strict=True), strict=True):
        early_peak = max(values[window_size : 2 * window_size])
        late_peak = max(values[-window_size:])
        details = f"peak {late_peak:,.0f} in the last fifth, {early_peak:,.0f} in the second"
        yield (
            f"Soak of {DURATION_SECONDS} s with {len(samples)} reloads: {name}",
            f"{late_peak / early_peak:.2f}x",
            details,
        )


CASES = {"soak": run_soak}
