"""The codec for a2a-sdk 1.x."""

from a2a.server.agent_execution import RequestContext
from a2a.server.context import ServerCallContext
from a2a.types import a2a_pb2 as types
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message import Message as ProtobufMessage
from google.protobuf.struct_pb2 import Struct

from .._content import Artifact, Json, Message, Part
from .._task import Task
from .codec import Chunk, Event, Snapshot, Status, create_user

_STATE_NAMES = {
    number: name.removeprefix("TASK_STATE_").lower().replace("_", "-") for name, number in types.TaskState.items()
}


def _restore_integers(value: Json) -> Json:
    """Protobuf holds every JSON number as a double, so `2` would come back as `2.0`."""
    if isinstance(value, dict):
        return {key: _restore_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_restore_integers(item) for item in value]
    is_exact_integer = isinstance(value, float) and value.is_integer() and abs(value) <= 2**53
    return int(value) if is_exact_integer else value


def _to_json_value(message: ProtobufMessage) -> Json:
    return _restore_integers(MessageToDict(message))


def read_card(card: types.AgentCard) -> dict[str, Json]:
    fields: dict[str, Json] = _to_json_value(card)
    return fields


def read_event(event: object) -> Event:
    match event:
        case types.TaskArtifactUpdateEvent():
            return Chunk(_read_artifact(event.artifact), event.append, event.last_chunk)
        case types.TaskStatusUpdateEvent():
            return _read_status(event.status, event.metadata)
        case types.Task():
            return Snapshot(_read_status(event.status, event.metadata), [*map(_read_artifact, event.artifacts)])
        case types.Message():
            return _read_message(event)
    raise TypeError(f"event must be a Message, a Task or an update event, not {type(event).__name__}")


def create_context(task: Task, message: Message | None, snapshot: Snapshot | None) -> RequestContext:
    request = None
    if message:
        request = types.SendMessageRequest(
            tenant=task.tenant,
            message=_write_message(task, message),
            configuration=types.SendMessageConfiguration(accepted_output_modes=task.accepted_output_modes),
            metadata=_write_metadata(task.request_metadata),
        )
    return RequestContext(
        call_context=ServerCallContext(
            user=create_user(task), tenant=task.tenant, requested_extensions=set(task.active_extensions)
        ),
        request=request,
        task_id=task.id,
        context_id=task.context_id,
        task=_write_task(task, snapshot) if snapshot else None,
    )


def _read_metadata(metadata: Struct) -> dict[str, Json] | None:
    return _to_json_value(metadata) if metadata.fields else None


def _read_part(source: types.Part) -> Part:
    part = Part(
        media_type=source.media_type or None, filename=source.filename or None, metadata=_read_metadata(source.metadata)
    )
    match source.WhichOneof("content"):
        case "text":
            part.text = source.text
        case "raw":
            part.raw = source.raw
        case "url":
            part.url = source.url
        case "data":
            part.data = _to_json_value(source.data)
        case _:
            raise ValueError("a Part must set text, raw, url or data")
    return part


def _read_message(message: types.Message) -> Message:
    parts = [*map(_read_part, message.parts)]
    return Message(parts, _read_metadata(message.metadata), list(message.extensions), message.message_id, "agent")


def _read_artifact(artifact: types.Artifact) -> Artifact:
    return Artifact(
        [*map(_read_part, artifact.parts)],
        artifact.artifact_id,
        artifact.name or None,
        artifact.description or None,
        _read_metadata(artifact.metadata),
        list(artifact.extensions),
    )


def _read_status(status: types.TaskStatus, metadata: Struct) -> Status:
    message = _read_message(status.message) if status.HasField("message") else None
    return Status(_STATE_NAMES[status.state], message, _read_metadata(metadata))


def _write_metadata(metadata: dict[str, Json] | None) -> Struct | None:
    return ParseDict(metadata, Struct()) if metadata else None


def _write_part(source: Part) -> types.Part:
    part = types.Part(
        text=source.text,
        raw=source.raw,
        url=source.url,
        media_type=source.media_type,
        filename=source.filename,
        metadata=_write_metadata(source.metadata),
    )
    if source.kind == "data":
        ParseDict(source.data, part.data)
    return part


def _write_message(task: Task, message: Message) -> types.Message:
    return types.Message(
        message_id=message.id,
        task_id=task.id,
        context_id=task.context_id,
        role=types.ROLE_USER if message.role == "user" else types.ROLE_AGENT,
        parts=map(_write_part, message.parts),
        metadata=_write_metadata(message.metadata),
        extensions=message.extensions,
        reference_task_ids=message.reference_task_ids,
    )


def _write_artifact(artifact: Artifact) -> types.Artifact:
    return types.Artifact(
        artifact_id=artifact.id,
        name=artifact.name,
        description=artifact.description,
        parts=map(_write_part, artifact.parts),
        metadata=_write_metadata(artifact.metadata),
        extensions=artifact.extensions,
    )


def _write_task(task: Task, snapshot: Snapshot) -> types.Task:
    status = snapshot.status
    # The 1.x server adds the question and its answer to the history only after `execute` has started.
    history = [message for message in snapshot.history[:-1] if message is not status.message]
    return types.Task(
        id=task.id,
        context_id=task.context_id,
        status=types.TaskStatus(
            state=f"TASK_STATE_{status.state.upper().replace('-', '_')}",
            message=_write_message(task, status.message) if status.message else None,
        ),
        artifacts=map(_write_artifact, snapshot.artifacts),
        history=[_write_message(task, message) for message in history],
        metadata=_write_metadata(status.metadata),
    )
