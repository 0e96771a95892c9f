"""What only `warren test` does, driven through the probe in any language."""

from collections.abc import Iterator
from typing import Any

import pytest
from warren import Agent, HostError, Part, agents, http, models, tools
from warren.testing import BUILT_PLUGIN, SandboxError, TestHost

URL = "https://service.example.com/path?query=1"


def run_op(host: TestHost, op: str, **fields: object) -> Any:
    host.send({"op": op, **fields})
    result = host.artifacts[-1].data
    return result.get("ok", result)


def test_the_plugin_reads_the_fields_of_the_test_host() -> None:
    host = TestHost(
        BUILT_PLUGIN,
        caller="ada",
        scopes=["read"],
        request_metadata={"a": 1},
        accepted_output_modes=["text/csv"],
        active_extensions=["urn:x"],
        restarts=2,
        settings={"unit": "°C"},
        granted_tools=[tools.Tool("server", "tool", "Does it", {"type": "object"})],
        granted_agents=[agents.Peer("https://peer.example.com/", "Peer", skills=[agents.Skill("plan")])],
        on_chat=lambda request: "",
    )
    assert run_op(host, "task") == {
        "id": "test-task",
        "contextId": "test-context",
        "skill": "probe",
        "tenant": "default",
        "caller": "ada",
        "scopes": ["read"],
        "requestMetadata": {"a": 1},
        "acceptedOutputModes": ["text/csv"],
        "activeExtensions": ["urn:x"],
        "restarts": 2,
        "saved": None,
    }
    assert run_op(host, "settings") == {"unit": "°C"}
    assert run_op(host, "models") == ["default"]
    assert run_op(host, "tools")[0]["inputSchema"] == {"type": "object"}
    assert run_op(host, "agents")[0]["skills"] == ["plan"]


def test_every_kind_of_part_survives_the_round_trip() -> None:
    parts = [
        Part("🐇\n", metadata={"a": [1]}),
        Part(raw=bytes(range(256)) * 1024, media_type="image/png", filename="a.png"),
        Part(url=URL),
        Part(data={"big": 9007199254740993}),
    ]
    host = TestHost(BUILT_PLUGIN)
    host.send([{"op": "echo"}, *parts])
    assert host.artifacts[0].parts == parts


def test_each_turn_gets_a_new_sandbox() -> None:
    host = TestHost(BUILT_PLUGIN)
    assert [run_op(host, "counter"), run_op(host, "counter")] == [1, 1]


def test_a_mock_sees_earlier_output_and_streams_its_response() -> None:
    def respond(request: http.Request) -> http.Response:
        assert (request.method, request.url, request.body) == ("POST", URL, b"ping")
        assert (host.progress[0].text, host.logs) == ("calling", [("info", "printed")])
        return http.Response([b"po", b"ng"], 201)

    host = TestHost(BUILT_PLUGIN, on_http=respond)
    host.send(
        [
            {"op": "working", "text": "calling"},
            {"op": "log", "level": "stdout", "text": "printed"},
            {"op": "http", "method": "POST", "url": URL, "body": "ping"},
        ]
    )
    response = host.artifacts[-1].data["ok"]
    assert (response["status"], response["body"]) == (201, "pong")


def test_a_mock_can_return_one_response_twice() -> None:
    response = http.Response(b"same")
    host = TestHost(BUILT_PLUGIN, on_http=lambda request: response)
    assert [run_op(host, "http", url=URL)["body"] for _ in range(2)] == ["same", "same"]


def test_a_host_error_reaches_the_plugin_and_any_other_exception_the_test() -> None:
    def stream_until_timeout() -> Iterator[bytes]:
        yield b"half"
        raise HostError("timeout", "too slow")

    host = TestHost(BUILT_PLUGIN, on_http=lambda request: http.Response(stream_until_timeout()))
    assert run_op(host, "http", url=URL)["error"]["code"] == "timeout"
    with pytest.raises(ZeroDivisionError):
        run_op(TestHost(BUILT_PLUGIN, on_chat=lambda request: str(1 / 0)), "chat", text="Hi")


def test_a_model_can_call_tools() -> None:
    answer = models.Answer("", [models.ToolCall("1", "look", "{}")], "tool_calls", 3, 4)
    chat = run_op(TestHost(BUILT_PLUGIN, on_chat=lambda request: answer), "chat", text="Hi")
    assert (chat["toolCalls"][0]["name"], chat["finishReason"], chat["inputTokens"]) == ("look", "tool_calls", 3)


def test_an_invalid_reply_fails_the_test_although_the_plugin_handles_the_error() -> None:
    host = TestHost(BUILT_PLUGIN, on_http=lambda request: http.Response(status=5))
    with pytest.raises(SandboxError, match=r"reply to http\.send is not valid"):
        run_op(host, "http", url=URL)


def test_a_failed_outcome_is_not_an_exception() -> None:
    host = TestHost(BUILT_PLUGIN)
    outcome = host.send([{"op": "log", "level": "error", "text": "no"}, {"op": "end", "state": "failed", "text": "no"}])
    assert (outcome.state, outcome.text) == ("failed", "no")


def test_another_agent_is_rejected() -> None:
    other = Agent("Other")
    other.skill("answer")(lambda task, message: "ran natively")
    with pytest.raises(SandboxError, match="is not the agent in"):
        TestHost(other).send("go")
