import agents
from warren import Agent

agents.set_tracing_disabled(True)


@agents.function_tool
def get_weather(city: str) -> str:
    """Returns the weather in a city."""
    return f"It is sunny in {city}."


assistant = agents.Agent(name="Weather", instructions="Answer questions about the weather.", tools=[get_weather])
agent = Agent("OpenAI Agents SDK")


@agent.skill("weather")
async def answer_question(task, message):
    answer = task.stream()
    async for event in agents.Runner.run_streamed(assistant, message.text).stream_events():
        if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
            answer.write(event.data.delta)
    answer.finish()
