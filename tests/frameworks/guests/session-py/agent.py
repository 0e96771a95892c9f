"""An ADK agent with no model: it counts its calls in each scope of session state, and returns what it has stored."""

import json
from collections.abc import AsyncGenerator

from a2a.types import AgentCard
from google.adk import Runner
from google.adk.a2a.executor.a2a_agent_executor import A2aAgentExecutor
from google.adk.agents import BaseAgent, InvocationContext
from google.adk.events import Event, EventActions
from google.genai.types import Content, Part
from warren import Agent
from warren.adk import SessionService

COUNTER_NAMES = ["count", "user:count", "app:count", "temp:count"]


class CountingAgent(BaseAgent):
    async def _run_async_impl(self, context: InvocationContext) -> AsyncGenerator[Event]:
        session = context.session
        counters = {name: session.state.get(name, 0) + 1 for name in COUNTER_NAMES}
        parts = [part for event in session.events if event.content for part in event.content.parts]
        files = [part.inline_data.data.hex() for part in parts if part.inline_data]
        listed = await context.session_service.list_sessions(app_name=session.app_name)
        result = {"counters": [*counters.values()], "files": files, "sessionCount": len(listed.sessions)}
        yield Event(
            author=self.name,
            invocation_id=context.invocation_id,
            content=Content(role="model", parts=[Part(text=json.dumps(result))]),
            actions=EventActions(state_delta=counters),
        )


runner = Runner(app_name="counter", agent=CountingAgent(name="counter"), session_service=SessionService())
agent = Agent.from_executor(A2aAgentExecutor(runner=runner), AgentCard(name="counter", default_input_modes=["*/*"]))
