import json
from typing import cast

from openai import OpenAI
from openai.types.responses import FunctionToolParam, ResponseInputParam
from warren import Agent, Message, Task

MAX_MODEL_CALLS = 10

WEATHER_TOOL: FunctionToolParam = {
    "type": "function",
    "name": "get_weather",
    "description": "Returns the weather in a city.",
    "parameters": {
        "type": "object",
        "properties": {"city": {"type": "string"}},
        "required": ["city"],
        "additionalProperties": False,
    },
    "strict": True,
}

client = OpenAI()
agent = Agent("python-openai", "Answers questions about the weather")


def get_weather(city: str) -> str:
    return f"It is sunny in {city}."


@agent.skill("weather", examples=["What is the weather in Paris?"])
def answer_question(task: Task, message: Message) -> None:
    """Reports the weather in a city."""
    items: ResponseInputParam = [{"role": "user", "content": message.text}]
    answer = task.stream_text()
    for _ in range(MAX_MODEL_CALLS):
        response = None
        for event in client.responses.create(model="gpt-6.2-sol", input=items, tools=[WEATHER_TOOL], stream=True):
            if event.type == "response.output_text.delta":
                answer.write(event.delta)
            elif event.type == "response.completed":
                response = event.response
        if response is None:
            raise RuntimeError("the model's stream ended without a response.completed event")

        calls = [item for item in response.output if item.type == "function_call"]
        if not calls:
            answer.finish()
            return
        items += cast(ResponseInputParam, response.output)
        for call in calls:
            output = get_weather(**json.loads(call.arguments))
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": output})
    raise RuntimeError(f"no answer after {MAX_MODEL_CALLS} model calls")
