import anthropic
from warren import Agent


@anthropic.beta_async_tool
async def get_weather(city: str) -> str:
    """Returns the weather in a city."""
    return f"It is sunny in {city}."


agent = Agent("Anthropic over aiohttp")


@agent.skill("weather")
async def answer_question(task, message):
    answer = task.stream()
    messages = [{"role": "user", "content": message.text}]
    async with anthropic.AsyncAnthropic(http_client=anthropic.DefaultAioHttpClient()) as client:
        runner = client.beta.messages.tool_runner(
            model="scripted", max_tokens=100, tools=[get_weather], messages=messages, stream=True
        )
        async for stream in runner:
            async for text in stream.text_stream:
                answer.write(text)
    answer.finish()
