"""An official SDK agent with one interface. Prints its URL, then each hang or cancel.

Usage: agent.py py1|py03 streaming|polled JSONRPC|HTTP+JSON|GRPC VERSION
"""

import asyncio
import socket
import sys
from typing import Any

import uvicorn
from a2a import types
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette

SDK, MODE, BINDING, VERSION = sys.argv[1:]
IS_V1 = SDK == "py1"

if IS_V1:
    from a2a.helpers import new_task_from_user_message as new_task
    from a2a.helpers import new_text_message
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
else:
    from a2a.server.apps import A2ARESTFastAPIApplication, A2AStarletteApplication
    from a2a.utils import new_agent_text_message as new_text_message
    from a2a.utils import new_task


def build_parts(text: str) -> list[types.Part]:
    return [types.Part(text=text) if IS_V1 else types.Part(root=types.TextPart(text=text))]


def describe_request(context: RequestContext) -> str:
    state = context.call_context.state
    headers = dict(state["grpc_context"].invocation_metadata()) if BINDING == "GRPC" else state["headers"]
    owner = "the operator" if headers["authorization"] == "Bearer key-of-the-operator" else "another"
    tenant = context.tenant if IS_V1 else ""
    return f"skill {context.metadata['skill']}, tenant '{tenant}', version {headers['a2a-version']}, with {owner}'s key"


class Greeter(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        text = context.get_user_input()
        if text == "reply":
            await event_queue.enqueue_event(new_text_message("bare"))
            return
        if not context.current_task:
            await event_queue.enqueue_event(new_task(context.message))
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        await updater.start_work(updater.new_agent_message(build_parts("thinking")))
        if text == "ask":
            await updater.requires_input(
                updater.new_agent_message(build_parts("Who?")), **({} if IS_V1 else {"final": True})
            )
        elif text == "hang":
            print("hanging", flush=True)
            await asyncio.Event().wait()
        elif text == "inspect":
            await updater.complete(updater.new_agent_message(build_parts(describe_request(context))))
        elif text == "echo":
            await updater.add_artifact(list(context.message.parts))
            await updater.complete(updater.new_agent_message(build_parts(text)))
        else:
            await updater.add_artifact(build_parts("Hello, "), artifact_id="greeting")
            await updater.add_artifact(build_parts(text), artifact_id="greeting", append=True, last_chunk=True)
            await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        print("canceled", flush=True)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


async def create_application(url: str) -> tuple[Starlette, Any]:
    """Returns the HTTP application and, for gRPC, the server, which stops when it is garbage collected."""
    card = {
        "name": "Greeter",
        "description": "Greets",
        "version": "1",
        "capabilities": types.AgentCapabilities(streaming=MODE == "streaming"),
        "default_input_modes": ["text/plain"],
        "default_output_modes": ["text/plain"],
        "skills": [types.AgentSkill(id="greet", name="Greet", description="Greets", tags=["greet"])],
    }
    if not IS_V1:
        handler = DefaultRequestHandler(Greeter(), InMemoryTaskStore())
        application_type = A2AStarletteApplication if BINDING == "JSONRPC" else A2ARESTFastAPIApplication
        return application_type(types.AgentCard(url=url, preferred_transport=BINDING, **card), handler).build(), None

    grpc_server = None
    if BINDING == "GRPC":
        import grpc

        grpc_server = grpc.aio.server()
        url = f"127.0.0.1:{grpc_server.add_insecure_port('127.0.0.1:0')}"
    interface = types.AgentInterface(url=url, protocol_binding=BINDING, protocol_version=VERSION, tenant="north")
    card = types.AgentCard(supported_interfaces=[interface], **card)
    handler = DefaultRequestHandler(Greeter(), InMemoryTaskStore(), card)
    routes = create_agent_card_routes(card)
    if grpc_server:
        add_grpc_service(grpc_server, handler)
        await grpc_server.start()
    else:
        routes += create_jsonrpc_routes(handler, "/") if BINDING == "JSONRPC" else create_rest_routes(handler)
    return Starlette(routes=routes), grpc_server


def add_grpc_service(grpc_server: Any, handler: DefaultRequestHandler) -> None:
    if VERSION == "0.3":
        from a2a.compat.v0_3.a2a_v0_3_pb2_grpc import add_A2AServiceServicer_to_server
        from a2a.compat.v0_3.grpc_handler import CompatGrpcHandler as GrpcHandler
    else:
        from a2a.server.request_handlers import GrpcHandler
        from a2a.types.a2a_pb2_grpc import add_A2AServiceServicer_to_server
    add_A2AServiceServicer_to_server(GrpcHandler(handler), grpc_server)


async def serve_agent() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    application, _grpc_server = await create_application(url)
    server = uvicorn.Server(uvicorn.Config(application, log_level="warning"))
    server.config.load()
    print(url, flush=True)
    await server.serve([listener])


asyncio.run(serve_agent())
