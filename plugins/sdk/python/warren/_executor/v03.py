"""The codec for a2a-sdk 0.3."""

import base64

from a2a import types
from a2a.server.agent_execution import RequestContext
from a2a.server.context import ServerCallContext
from pydantic_core import to_jsonable_python

from .._content import Artifact, Json, Message, Part
from .._task import Task
from .codec import Chunk, Event, Snapshot, Status, create_user


def read_card(card: types.AgentCard) -> dict[str, Json]:
    return card.model_dump(mode="json", by_alias=True, exclude_none=True)


def read_event(event: object) -> Event:
    match event:
        case types.TaskArtifactUpdateEvent():
            return Chunk(_read_artifact(event.artifact), bool(event.append), bool(event.last_chunk))
        case types.TaskStatusUpdateEvent():
            return _read_status(event.status, event.metadata)
        case types.Task():
            return Snapshot(_read_status(event.status, event.metadata), [*map(_read_artifact, event.artifacts or [])])
        case types.Message():
            return _read_message(event)
    raise TypeError(f"event must be a Message, a Task or an update event, not {type(event).__name__}")


def create_context(task: Task, message: Message | None, snapshot: Snapshot | None) -> RequestContext:
    request = None
    if message:
        request = types.MessageSendParams(
            message=_write_message(task, message),
            configuration=types.MessageSendConfiguration(accepted_output_modes=task.accepted_output_modes or None),
            metadata=task.request_metadata or None,
        )
    return RequestContext(
        call_context=ServerCallContext(user=create_user(task), requested_extensions=set(task.active_extensions)),
        request=request,
        task_id=task.id,
        context_id=task.context_id,
        task=_write_task(task, snapshot) if snapshot else None,
    )


def _read_json(value: dict[str, Json] | None) -> dict[str, Json] | None:
    # The 0.3 server serializes with pydantic, so executors pass dates, enums and models here.
    return None if value is None else dict(to_jsonable_python(value))


def _read_part(source: types.Part) -> Part:
    root = source.root
    metadata = _read_json(root.metadata)
    if isinstance(root, types.TextPart):
        return Part(root.text, metadata=metadata)
    if isinstance(root, types.DataPart):
        return Part(data=_read_json(root.data), metadata=metadata)
    part = Part(media_type=root.file.mime_type, filename=root.file.name, metadata=metadata)
    if isinstance(root.file, types.FileWithUri):
        part.url = root.file.uri
    else:
        part.raw = base64.urlsafe_b64decode(root.file.bytes)
    return part


def _read_message(message: types.Message) -> Message:
    parts = [*map(_read_part, message.parts)]
    return Message(parts, _read_json(message.metadata), message.extensions or [], message.message_id, "agent")


def _read_artifact(artifact: types.Artifact) -> Artifact:
    return Artifact(
        [*map(_read_part, artifact.parts)],
        artifact.artifact_id,
        artifact.name,
        artifact.description,
        _read_json(artifact.metadata),
        artifact.extensions or [],
    )


def _read_status(status: types.TaskStatus, metadata: dict[str, Json] | None) -> Status:
    message = _read_message(status.message) if status.message else None
    return Status(status.state.value, message, _read_json(metadata))


def _write_part(part: Part) -> types.Part:
    file: types.FileWithBytes | types.FileWithUri
    if part.text is not None:
        return types.Part(types.TextPart(text=part.text, metadata=part.metadata))
    if part.raw is not None:
        file = types.FileWithBytes(bytes=base64.b64encode(part.raw).decode())
    elif part.url is not None:
        file = types.FileWithUri(uri=part.url)
    elif isinstance(part.data, dict):
        return types.Part(types.DataPart(data=part.data, metadata=part.metadata))
    else:
        # A 0.3 data part holds only an object. The host wraps other values for 0.3 clients in the same way.
        metadata = (part.metadata or {}) | {"data_part_compat": True}
        return types.Part(types.DataPart(data={"value": part.data}, metadata=metadata))
    file.mime_type, file.name = part.media_type, part.filename
    return types.Part(types.FilePart(file=file, metadata=part.metadata))


def _write_message(task: Task, message: Message) -> types.Message:
    return types.Message(
        message_id=message.id,
        task_id=task.id,
        context_id=task.context_id,
        role=types.Role(message.role),
        parts=[*map(_write_part, message.parts)],
        metadata=message.metadata,
        extensions=message.extensions or None,
        reference_task_ids=message.reference_task_ids or None,
    )


def _write_artifact(artifact: Artifact) -> types.Artifact:
    return types.Artifact(
        artifact_id=artifact.id,
        name=artifact.name,
        description=artifact.description,
        parts=[*map(_write_part, artifact.parts)],
        metadata=artifact.metadata,
        extensions=artifact.extensions or None,
    )


def _write_task(task: Task, snapshot: Snapshot) -> types.Task:
    # The 0.3 server moves the question from the status to the history before it calls `execute`.
    return types.Task(
        id=task.id,
        context_id=task.context_id,
        status=types.TaskStatus(state=types.TaskState(snapshot.status.state)),
        artifacts=[*map(_write_artifact, snapshot.artifacts)] or None,
        history=[_write_message(task, message) for message in snapshot.history],
        metadata=snapshot.status.metadata or None,
    )
