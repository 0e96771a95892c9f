"""Run with `warren test`, which gives the agent's HTTP requests to `on_http`."""

import json
from typing import Any

from warren import http
from warren.testing import BUILT_PLUGIN, TestHost


def call_model(request: http.Request) -> http.Response:
    """Mocks the Gemini API: it calls the tool, and then repeats the tool's output."""
    result = json.loads(request.body)["contents"][-1]["parts"][0].get("functionResponse")
    part: dict[str, Any]
    if result is None:
        part = {"functionCall": {"name": "get_weather", "args": {"city": "Paris"}}}
    else:
        part = {"text": result["response"]["result"]}
    chunk = {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    return http.Response(f"data: {json.dumps(chunk)}\n\n".encode(), headers=[("content-type", "text/event-stream")])


def test_answers_from_tool_result() -> None:
    host = TestHost(BUILT_PLUGIN, on_http=call_model)
    assert host.send("What is the weather in Paris?").state == "completed"
    assert host.artifacts[-1].text == "It is sunny in Paris."
