from langchain.agents import create_agent
from langgraph.types import interrupt
from warren import Agent, Message, Outcome, Task
from warren.langgraph import Checkpointer, run_graph


def book_hotel(city: str) -> str:
    """Books a hotel in a city, after the user confirms."""
    # The task waits as input-required, with no sandbox, and this call returns the client's answer.
    answer = interrupt(f"Book a hotel in {city}?")
    return f"Booked a hotel in {city}." if answer == "yes" else "The user declined."


graph = create_agent(
    model="openai:gpt-6.2-sol",
    tools=[book_hotel],
    system_prompt="Book hotels for the user.",
    checkpointer=Checkpointer(),
)

agent = Agent("python-langgraph", "Books hotels")


@agent.skill("book-hotel", examples=["Book a hotel in Paris"])
async def handle_request(task: Task, message: Message) -> Outcome:
    """Books a hotel in a city."""
    return await run_graph(graph, task, message)
