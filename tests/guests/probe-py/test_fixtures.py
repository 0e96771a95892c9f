"""Runs the cases of `tests/fixtures` on the SDK's TestHost. The README there defines the format and the services."""

import json
import os
from pathlib import Path

import pytest
from warren import Artifact, Message, Part, agents, http, models, tools
from warren.testing import TestHost

from agent import agent

SERVER_AUTHORITY = "service.example.com"
RUNNER_TAGS = {"python", "warren-test"} if "WARREN_TEST_SOCKET" in os.environ else {"python"}


def expand_repeat(value):
    return value["$repeat"] * value["count"] if "$repeat" in value else value


def load_cases():
    paths = sorted(Path(os.environ["FIXTURE_DIRECTORY"]).glob("*.json"))
    assert paths, "FIXTURE_DIRECTORY has no *.json file"
    for path in paths:
        text = path.read_text("utf-8").replace("$SERVER_URL", "http://$SERVER_AUTHORITY")
        cases = json.loads(text.replace("$SERVER_AUTHORITY", SERVER_AUTHORITY), object_hook=expand_repeat)
        yield from (case for case in cases if RUNNER_TAGS.isdisjoint(case.get("skip", [])))


def select_fields(actual, expected):
    """Returns `actual` without the object fields that `expected` lacks."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {name: select_fields(actual[name], value) for name, value in expected.items() if name in actual}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(select_fields, actual, expected))
    return actual


def handle_http(request):
    assert request.url == f"http://{SERVER_AUTHORITY}/echo"
    assert request.headers.keys() <= {"x-sent"}
    body = f"{request.method} ".encode() + request.body
    return http.Response(body, 418, [("X-Seen", request.headers.get("x-sent", ""))])


def handle_chat(request):
    roles = ["system"] * (request.system is not None) + ["user"] * len(request.messages)
    tool_calls = [models.ToolCall("c1", request.tools[0].name, "{}")]
    return models.Answer(f"{' '.join(roles)} at {request.options['temperature']}", tool_calls, "tool_calls")


def handle_send(request):
    assert (request.skill, request.task_id, request.context_id) == (None, None, None)
    if request.address == "peer":
        return agents.Report("input-required", Message([Part("When?")], role="agent"), task_id="child")
    return agents.Report("completed", artifacts=[Artifact([Part(request.message.text[::-1])])], task_id="child")


def create_host(case):
    if not case.get("granted", True):
        return TestHost(agent)
    return TestHost(
        agent,
        settings={"colour": "grün", "sizes": [1, 2]},
        on_http=handle_http,
        on_chat=handle_chat,
        granted_tools=[tools.Tool("adder", "add", "Adds", {"type": "object"})],
        on_tool=lambda server, name, arguments: tools.Output([Part(str(sum(arguments["numbers"])))]),
        granted_agents=[agents.Peer("reverse", skills=[agents.Skill("reverse-text")]), agents.Peer("peer")],
        on_send=handle_send,
    )


def list_results(host):
    return [artifact.data for artifact in host.artifacts if artifact.name == "result"]


def check_turn(host, turn):
    earlier_count = len(list_results(host))
    host.inbox += turn.get("inbox", [])
    outcome = host.send([step["input"] for step in turn["steps"]])

    actual = {"state": outcome.state, "text": outcome.text, "metadata": outcome.message and outcome.message.metadata}
    expected = turn.get("outcome", {"state": "completed"})
    assert select_fields(actual, expected) == expected
    steps = [step for step in turn["steps"] if step["input"]["op"] != "end"]
    for step, result in zip(steps, list_results(host)[earlier_count:], strict=True):
        assert result.get("error", {}).get("code") == step.get("error"), result
        if "expected" in step:
            assert select_fields(result["ok"], step["expected"]) == step["expected"]


@pytest.mark.parametrize("case", list(load_cases()), ids=lambda case: case["name"])
def test_fixture(case):
    host = create_host(case)
    for turn in case["turns"]:
        check_turn(host, turn)
    if "cancelRecord" in case:
        host.cancel()
        assert host.stored["agent", "canceled/test-task"].decode().partition(":")[0] == case["cancelRecord"]
