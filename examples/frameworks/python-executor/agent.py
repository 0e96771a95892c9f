import re

from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.tasks import TaskUpdater
from a2a.types import AgentCard, AgentSkill, Part
from warren import Agent


class ReverseExecutor(AgentExecutor):
    """Uses only a2a-sdk, so it also runs in that SDK's own server."""

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        if context.current_task is None and context.message:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        updater = create_updater(context, event_queue)
        text = context.get_user_input().removeprefix("reverse").strip()
        if not text:
            await updater.requires_input(updater.new_agent_message([Part(text="Which text should I reverse?")]))
            return

        await updater.start_work()
        words = re.findall(r"\S+\s*", text[::-1])
        for index, word in enumerate(words):
            is_last = index == len(words) - 1
            await updater.add_artifact([Part(text=word)], "reversed", append=index > 0, last_chunk=is_last)
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        print(f"Canceled task {context.task_id}")
        await create_updater(context, event_queue).cancel()


def create_updater(context: RequestContext, event_queue: EventQueue) -> TaskUpdater:
    return TaskUpdater(event_queue, str(context.task_id), str(context.context_id))


card = AgentCard(
    name="python-executor",
    description="Reverses text",
    version="1.0.0",
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[
        AgentSkill(
            id="reverse-text",
            name="Reverse text",
            description="Reverses the characters of a text",
            tags=["text"],
            examples=["reverse Hello, A2A!"],
        )
    ],
)

agent = Agent.from_executor(ReverseExecutor(), card)
