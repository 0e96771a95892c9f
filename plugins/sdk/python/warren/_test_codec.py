"""Converts between the SDK's values and the JSON form of the WIT types, in which `warren test` exchanges them."""

import json
from typing import Any, cast

from . import agents, http, models, tools
from ._content import Artifact, Json, Message, Part, to_json, to_parts
from ._outcome import Outcome, OutcomeState

_OUTCOME_STATES: dict[str, OutcomeState] = {
    "Completed": "completed",
    "InputRequired": "input-required",
    "AuthRequired": "auth-required",
    "Rejected": "rejected",
    "Failed": "failed",
    "Reply": "reply",
}


def _dump_json(value: Json) -> str | None:
    return None if value is None else to_json(value)


def _load_json(text: str | None) -> Json:
    return None if text is None else json.loads(text)


def decode_bytes(values: list[int] | None) -> bytes | None:
    return None if values is None else bytes(values)


def encode_value(value: object) -> Json:
    """The `default` function of `json.dumps`."""
    match value:
        case bytes() | bytearray() | memoryview():
            return list(value)
        case Part():
            content = {
                "text": {"Text": value.text},
                "raw": {"Bytes": value.raw},
                "url": {"Url": value.url},
                "data": {"Data": to_json(value.data)},
            }[value.kind]
            return _select_fields(value, "media_type filename", content=content, metadata=_dump_json(value.metadata))
        case Message():
            return _encode_container(value, "reference_task_ids", role=value.role.title())
        case Artifact():
            return _encode_container(value, "name description")
        case models.Answer():
            answer = _select_fields(value, "text tool_calls")
            return _select_fields(value, "finish_reason input_tokens output_tokens", answer=answer)
        case models.ToolCall() | agents.Skill():
            return vars(value)
        case tools.Tool():
            return vars(value) | {"input_schema": to_json(value.input_schema)}
        case tools.Output():
            return _select_fields(value, "is_error", parts=to_parts(value.parts))
        case agents.Peer():
            return vars(value) | {"card": to_json(value.card or {})}
        case agents.Report():
            status = {"state": value.state.title().replace("-", ""), "message": value.message}
            return _select_fields(value, "task_id context_id artifacts", status=status)
    raise TypeError(f"a mock cannot pass {type(value).__name__} to the sandbox")


def _select_fields(value: object, names: str, **overrides: object) -> dict[str, object]:
    return {name: getattr(value, name) for name in names.split()} | overrides


def _encode_container(value: Message | Artifact, names: str, **overrides: object) -> dict[str, object]:
    parts, metadata = to_parts(value.parts), _dump_json(value.metadata)
    return _select_fields(value, f"id extensions {names}", parts=parts, metadata=metadata, **overrides)


def _decode_part(part: Json) -> Part:
    content = part["content"]
    return Part(
        content.get("Text"),
        decode_bytes(content.get("Bytes")),
        content.get("Url"),
        _load_json(content.get("Data")),
        part["media_type"],
        part["filename"],
        _load_json(part["metadata"]),
    )


def _decode_container(fields: Json) -> dict[str, Any]:
    parts = [_decode_part(part) for part in fields["parts"]]
    return {**fields, "parts": parts, "metadata": _load_json(fields["metadata"])}


def decode_reply(reply: Json) -> Message:
    return Message(**_decode_container(reply))


def decode_artifact(artifact: Json) -> Artifact:
    return Artifact(**_decode_container(artifact))


def decode_outcome(outcome: Json) -> Outcome:
    [(case, reply)] = outcome.items()
    return Outcome(_OUTCOME_STATES[case], reply and decode_reply(reply))


def decode_http_request(request: Json) -> http.Request:
    headers = http.Response(headers=request["headers"]).headers
    timeout = request["timeout_ms"] and request["timeout_ms"] / 1000
    return http.Request(request["method"], request["url"], headers, bytes(request["body"]), timeout)


def _decode_chat_message(message: Json) -> models.ChatMessage:
    [(case, value)] = message.items()
    if case == "Assistant":
        return models.Answer(value["text"], [models.ToolCall(**call) for call in value["tool_calls"]])
    if case == "Tool":
        return models.ToolResult(**value)
    parts = [_decode_part(part) for part in value]
    # The WIT does not distinguish a string from a message with one text part, and handlers usually pass the string.
    return cast(str, parts[0].text) if len(parts) == 1 and parts[0] == Part(parts[0].text or "") else Message(parts)


def decode_chat_request(model: str, request: Json) -> models.Request:
    return models.Request(
        model,
        next((message["System"] for message in request["messages"] if "System" in message), None),
        [_decode_chat_message(message) for message in request["messages"] if "System" not in message],
        [models.Tool(tool["name"], tool["description"], json.loads(tool["input_schema"])) for tool in request["tools"]],
        _load_json(request["output_schema"]),
        _load_json(request["options"]) or {},
    )


def decode_peer_request(address: str, request: Json) -> agents.Request:
    return agents.Request(address, **request | {"message": decode_reply(request["message"])})
