"""Answers requests to the model APIs at build time, when there is no network.

A request that offers tools gets a call of the first, and one that has a tool's result gets text.
"""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from ... import _host, http
from ..._content import Json
from ..._host import HostError

_TOKENS = ["Warm", " up", "."]
_TEXT = "".join(_TOKENS)
_TOOL_RESULT_MARKERS = (b'"tool_call_id"', b'"function_call_output"', b'"tool_result"', b'"functionResponse"')
_SAMPLE_VALUES = {"string": "text", "integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}

_ToolCall = tuple[str, dict[str, Json]] | None


def _choose_tool_call(body: Json) -> _ToolCall:
    for tool in body.get("tools") or ():
        function = tool.get("function") or (tool.get("functionDeclarations") or [tool])[0]
        schema: Json = next((function[key] for key in function if key.startswith(("parameters", "input_schema"))), {})
        types = {name: str(field.get("type")).lower() for name, field in (schema or {}).get("properties", {}).items()}
        if "name" in function:
            return function["name"], {name: _SAMPLE_VALUES.get(kind) for name, kind in types.items()}
    return None


def _handle_chat_completions(model: str, call: _ToolCall, is_stream: bool) -> Iterator[Json]:
    head = {"id": "warm-up", "created": 1, "model": model}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    message: Json = {"role": "assistant", "content": None if call else _TEXT}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        message["tool_calls"] = [{"index": 0, "id": "call", "type": "function", "function": function}]
    end = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
    if not is_stream:
        yield {**head, "object": "chat.completion", "choices": [{**end, "message": message}], "usage": usage}
        return
    head["object"] = "chat.completion.chunk"
    for delta in [message] if call else [{"role": "assistant", "content": token} for token in _TOKENS]:
        yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {**head, "choices": [{**end, "delta": {}}], "usage": usage}


def _handle_responses(model: str, call: _ToolCall, is_stream: bool) -> Iterator[Json]:
    part = {"type": "output_text", "text": _TEXT, "annotations": [], "logprobs": []}
    item: Json = {"type": "message", "role": "assistant", "content": [part]}
    if call:
        item = {"type": "function_call", "call_id": "call", "name": call[0], "arguments": json.dumps(call[1])}
    item |= {"id": "item", "status": "completed"}
    usage: Json = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    response = {"id": "warm-up", "object": "response", "created_at": 1, "model": model, "status": "completed"}
    response |= {"output": [item], "parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "usage": usage}
    if not is_stream:
        yield response
        return
    events: list[tuple[str, Json]] = [("created", {"response": {**response, "output": [], "usage": None}})]
    events.append(("output_item.added", {"item": {**item, **({"arguments": ""} if call else {"content": []})}}))
    if call:
        events.append(("function_call_arguments.delta", {"delta": item["arguments"]}))
        events.append(("function_call_arguments.done", {"name": call[0], "arguments": item["arguments"]}))
    else:
        events.append(("content_part.added", {"content_index": 0, "part": {**part, "text": ""}}))
        events += [("output_text.delta", {"content_index": 0, "delta": token, "logprobs": []}) for token in _TOKENS]
        events.append(("output_text.done", {"content_index": 0, "text": _TEXT, "logprobs": []}))
        events.append(("content_part.done", {"content_index": 0, "part": part}))
    events += [("output_item.done", {"item": item}), ("completed", {"response": response})]
    for index, (kind, fields) in enumerate(events):
        yield {"type": f"response.{kind}", "sequence_number": index, "item_id": "item", "output_index": 0, **fields}


def _handle_messages(model: str, call: _ToolCall, is_stream: bool) -> Iterator[Json]:
    block: Json = (
        {"type": "tool_use", "id": "call", "name": call[0], "input": call[1]}
        if call
        else {"type": "text", "text": _TEXT}
    )
    end = {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "warm-up", "type": "message", "role": "assistant", "model": model, "usage": usage}
    if not is_stream:
        yield {**message, **end, "content": [block]}
        return
    empty_content: Json = {"input": {}} if call else {"text": ""}
    yield {"type": "message_start", "message": {**message, "content": []}}
    yield {
        "type": "content_block_start",
        "index": 0,
        "content_block": block | empty_content,
    }
    deltas = [{"type": "text_delta", "text": token} for token in _TOKENS]
    for delta in [{"type": "input_json_delta", "partial_json": json.dumps(call[1])}] if call else deltas:
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": end, "usage": usage}
    yield {"type": "message_stop"}


def _handle_gemini(model: str, call: _ToolCall, is_stream: bool) -> Iterator[Json]:
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": _TEXT}
    candidate = {"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
    yield {"responseId": "warm-up", "modelVersion": model, "candidates": [candidate], "usageMetadata": usage}


#: By the end of the path, in lower case.
_APIS = {
    "/chat/completions": _handle_chat_completions,
    "/responses": _handle_responses,
    "/messages": _handle_messages,
    "generatecontent": _handle_gemini,
}


def _encode_event(event: Json) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


class ScriptedHost:
    def __getattr__(self, name: str) -> Any:
        return getattr(_host.NO_HOST, name)

    def http_send(self, request: http.Request) -> http.Response:
        path = urlsplit(request.url).path.lower()
        answer = next((answer for suffix, answer in _APIS.items() if path.endswith(suffix)), None)
        if answer is None or request.method != "POST":
            raise HostError("denied", f"the build has no network, and {request.url} is not a model's API")
        body = json.loads(request.body)
        has_result = any(marker in request.body for marker in _TOOL_RESULT_MARKERS)
        is_stream = bool(body.get("stream")) or ":stream" in path
        events = list(answer(body.get("model", "warm-up"), None if has_result else _choose_tool_call(body), is_stream))
        if is_stream:
            return http.Response(map(_encode_event, events), 200, [("content-type", "text/event-stream")])
        return http.Response(json.dumps(events[0]).encode(), 200, [("content-type", "application/json")])

    async def http_send_async(self, request: http.Request) -> http.Response:
        return self.http_send(request)
