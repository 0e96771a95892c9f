import asyncio

from a2a.server.agent_execution import RequestContext
from a2a.server.events import Event
from a2a.types import TaskArtifactUpdateEvent
from google import adk
from google.adk.a2a.converters.part_converter import A2APartToGenAIPartConverter
from google.adk.a2a.converters.request_converter import AgentRunRequest, convert_a2a_request_to_agent_run_request
from google.adk.a2a.executor.a2a_agent_executor import A2aAgentExecutor
from google.adk.a2a.executor.config import A2aAgentExecutorConfig, ExecuteInterceptor
from google.adk.a2a.utils.agent_card_builder import AgentCardBuilder
from google.adk.agents.run_config import StreamingMode  # type: ignore[attr-defined]
from warren import Agent
from warren.adk import SessionService


def get_weather(city: str) -> str:
    """Returns the weather in a city."""
    return f"It is sunny in {city}."


root_agent = adk.Agent(
    name="weather_agent",
    model="gemini-3.5-flash",
    description="Answers questions about the weather",
    instruction="Answer questions about the weather.",
    tools=[get_weather],
)


def convert_request(context: RequestContext, part_converter: A2APartToGenAIPartConverter) -> AgentRunRequest:
    """Turns on token streaming, which ADK's executor leaves off."""
    request = convert_a2a_request_to_agent_run_request(context, part_converter)
    if request.run_config:
        request.run_config.streaming_mode = StreamingMode.SSE
    return request


async def mark_draft(_context: object, event: Event, _adk_event: object) -> Event:
    """ADK ends a stream of tokens with the whole text. The host omits drafts for clients that would show both."""
    if isinstance(event, TaskArtifactUpdateEvent) and not event.last_chunk:
        event.artifact.metadata.update({"warren": {"draft": True}})
    return event


# Each turn runs in a new sandbox, so ADK's in-memory session service would lose the conversation.
runner = adk.Runner(app_name="weather", agent=root_agent, session_service=SessionService())
interceptor = ExecuteInterceptor(after_event=mark_draft)
config = A2aAgentExecutorConfig(request_converter=convert_request, execute_interceptors=[interceptor])
executor = A2aAgentExecutor(runner=runner, config=config, force_new_version=True)
agent = Agent.from_executor(executor, asyncio.run(AgentCardBuilder(agent=root_agent).build()))
