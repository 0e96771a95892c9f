import strands
from strands.models.openai import OpenAIModel
from warren import Agent


@strands.tool
def get_weather(city: str) -> str:
    """Returns the weather in a city."""
    return f"It is sunny in {city}."


agent = Agent("Strands Agents")


@agent.skill("weather")
def answer_question(task, message):
    """The synchronous call runs an event loop in a thread pool."""
    answer = task.stream()

    def write_text(data=None, **event):
        if data:
            answer.write(data)

    strands.Agent(OpenAIModel(model_id="scripted"), tools=[get_weather], callback_handler=write_text)(message.text)
    answer.finish()
