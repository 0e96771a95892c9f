"""Run with `warren test`, which gives the agent's HTTP requests to `on_http`."""

import json
from typing import Any

from warren import http
from warren.testing import BUILT_PLUGIN, TestHost


def call_model(request: http.Request) -> http.Response:
    """Mocks OpenAI's Responses API: it calls the tool, and then repeats the tool's output."""
    output = json.loads(request.body)["input"][-1].get("output")
    item: dict[str, Any]
    events: list[dict[str, Any]]
    if output is None:
        item = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "get_weather"}
        item["arguments"] = json.dumps({"city": "Paris"})
        events = [{"type": "response.output_item.added", "output_index": 0, "item": item}]
    else:
        item = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
        position = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
        events = [{"type": "response.output_text.delta", "delta": output, **position}]
    response = {"id": f"resp_{item['id']}", "created_at": 1, "model": "mock", "status": "completed", "output": [item]}
    events = [{"type": "response.created", "response": response}, *events]
    events.append({"type": "response.completed", "response": response})
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return http.Response(body.encode(), headers=[("content-type", "text/event-stream")])


def test_answers_from_tool_result() -> None:
    host = TestHost(BUILT_PLUGIN, on_http=call_model)
    assert host.send("What is the weather in Paris?").state == "completed"
    assert host.artifacts[-1].text == "It is sunny in Paris."
