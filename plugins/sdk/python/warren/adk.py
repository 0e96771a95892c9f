"""Google ADK on Warren: pass `session_service=SessionService()` to a `Runner`, so a conversation outlives a turn."""

import json
import time
import uuid
from typing import Any

from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.adk.events import Event
from google.adk.sessions import BaseSessionService, Session, State
from google.adk.sessions.base_session_service import GetSessionConfig, ListSessionsResponse

from . import state
from ._chunked_state import build_key, list_keys, read_value, update_value
from ._content import Json, to_json
from ._task import Task

_SESSION_KEY_PREFIX = "adk/session"


class SessionService(BaseSessionService):
    """Stores sessions in `state.context`, so each is private to its caller and context, and is deleted with it.

    State under `app:` is shared by all callers. State under `user:` is shared by the contexts of one authenticated
    caller; that of an anonymous caller stays in its context.
    """

    async def create_session(
        self, *, app_name: str, user_id: str, state: dict[str, Any] | None = None, session_id: str | None = None
    ) -> Session:
        session_id = session_id or str(uuid.uuid4())
        session = Session(
            id=session_id, app_name=app_name, user_id=user_id, state=state or {}, last_update_time=time.time()
        )
        record = session.model_dump(mode="json")
        initial_state = record["state"]
        record["state"] = _select_session_state(initial_state)

        def insert_record(value: bytes | None) -> bytes:
            if value is not None:
                raise AlreadyExistsError(f"session {session_id!r} already exists")
            return to_json(record).encode()

        update_value(_build_session_key(app_name, user_id, session_id), insert_record)
        _update_shared_state(app_name, user_id, initial_state)
        return _parse_session(to_json(record).encode())

    async def get_session(
        self, *, app_name: str, user_id: str, session_id: str, config: GetSessionConfig | None = None
    ) -> Session | None:
        value = read_value(_build_session_key(app_name, user_id, session_id))
        return None if value is None else _parse_session(value, config)

    async def list_sessions(self, *, app_name: str, user_id: str | None = None) -> ListSessionsResponse:
        values = filter(None, map(read_value, list_keys(_SESSION_KEY_PREFIX)))
        sessions = (_parse_session(value, GetSessionConfig(num_recent_events=0)) for value in values)
        matches = [item for item in sessions if item.app_name == app_name and user_id in (None, item.user_id)]
        return ListSessionsResponse(sessions=sorted(matches, key=lambda item: item.last_update_time))

    async def delete_session(self, *, app_name: str, user_id: str, session_id: str) -> None:
        update_value(_build_session_key(app_name, user_id, session_id), lambda _: None)

    async def get_user_state(self, *, app_name: str, user_id: str) -> dict[str, Any]:
        store, key = _locate_shared_state(app_name, user_id)[State.USER_PREFIX]
        return {name.removeprefix(State.USER_PREFIX): value for name, value in store.load(key, {}).items()}

    async def append_event(self, session: Session, event: Event) -> Event:
        if event.partial:
            return event
        event = await super().append_event(session, event)
        session.last_update_time = event.timestamp
        stored_event = event.model_dump(mode="json", exclude_none=True)
        state_delta = stored_event["actions"].get("state_delta", {})

        def append_to_record(value: bytes | None) -> bytes:
            if value is None:
                raise SessionNotFoundError(f"session {session.id!r} does not exist")
            record = json.loads(value)
            record["events"].append(stored_event)
            record["state"] |= _select_session_state(state_delta)
            record["last_update_time"] = event.timestamp
            return to_json(record).encode()

        update_value(_build_session_key(session.app_name, session.user_id, session.id), append_to_record)
        _update_shared_state(session.app_name, session.user_id, state_delta)
        return event


def _build_session_key(app_name: str, user_id: str, session_id: str) -> str:
    return build_key(_SESSION_KEY_PREFIX, app_name, user_id, session_id)


def _parse_session(value: bytes, config: GetSessionConfig | None = None) -> Session:
    record = json.loads(value)
    events = record["events"]
    if config and config.after_timestamp is not None:
        events = [event for event in events if event["timestamp"] >= config.after_timestamp]
    if config and config.num_recent_events is not None:
        events = events[max(len(events) - config.num_recent_events, 0) :]
    # Only pydantic's JSON mode decodes the base64 of inline files and thought signatures.
    session = Session.model_validate(record | {"events": [Event.model_validate_json(to_json(item)) for item in events]})
    for store, key in _locate_shared_state(session.app_name, session.user_id).values():
        session.state |= store.load(key, {})
    return session


def _select_session_state(values: dict[str, Json]) -> dict[str, Json]:
    other_prefixes = (State.APP_PREFIX, State.USER_PREFIX, State.TEMP_PREFIX)
    return {name: value for name, value in values.items() if not name.startswith(other_prefixes)}


def _locate_shared_state(app_name: str, user_id: str) -> dict[str, tuple[state.Store, str]]:
    """The store and key for each state prefix."""
    # The agent chooses `user_id`, possibly from the request, so the key also holds the authenticated caller.
    caller = Task().caller
    user_store = state.context if caller is None else state.agent
    return {
        State.APP_PREFIX: (state.agent, build_key("adk/app", app_name)),
        State.USER_PREFIX: (user_store, build_key("adk/user", app_name, caller or "", user_id)),
    }


def _update_shared_state(app_name: str, user_id: str, values: dict[str, Json]) -> None:
    for prefix, (store, key) in _locate_shared_state(app_name, user_id).items():
        if delta := {name: value for name, value in values.items() if name.startswith(prefix)}:
            _merge_value(store, key, delta)


def _merge_value(store: state.Store, key: str, delta: dict[str, Json]) -> None:
    store.update(key, lambda stored: stored | delta, {})
