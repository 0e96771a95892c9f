import pydantic_ai
from warren import Agent, Message, Task

assistant = pydantic_ai.Agent("openai:gpt-6.2-sol", instructions="Answer questions about the weather.")


@assistant.tool_plain
def get_weather(city: str) -> str:
    """Returns the weather in a city."""
    return f"It is sunny in {city}."


agent = Agent("python-pydantic-ai", "Answers questions about the weather")


@agent.skill("weather", examples=["What is the weather in Paris?"])
async def answer_question(task: Task, message: Message) -> None:
    """Reports the weather in a city."""
    answer = task.stream_text()
    async with assistant.run_stream(message.text) as result:
        async for text in result.stream_text(delta=True):
            answer.write(text)
    answer.finish()
