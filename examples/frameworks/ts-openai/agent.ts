import OpenAI from "openai";
import { toResponseInputItems } from "openai/lib/responses/ResponseInputItems";
import { Agent } from "warren";

const MAX_MODEL_CALLS = 10;

const weatherTool: OpenAI.Responses.FunctionTool = {
  type: "function",
  name: "get_weather",
  description: "Returns the weather in a city.",
  parameters: {
    type: "object",
    properties: { city: { type: "string" } },
    required: ["city"],
    additionalProperties: false,
  },
  strict: true,
};

function getWeather({ city }: { city: string }): string {
  return `It is sunny in ${city}.`;
}

const client = new OpenAI();
const agent = new Agent({ name: "ts-openai", description: "Answers questions about the weather" });

agent.skill({ id: "weather", description: "Reports the weather in a city" }, async (task, message) => {
  const input: OpenAI.Responses.ResponseInput = [{ role: "user", content: message.text }];
  const answer = task.streamText();
  for (let callCount = 0; callCount < MAX_MODEL_CALLS; callCount++) {
    let response: OpenAI.Responses.Response | undefined;
    const events = await client.responses.create({ model: "gpt-6.2-sol", input, tools: [weatherTool], stream: true });
    for await (const event of events) {
      if (event.type === "response.output_text.delta") answer.write(event.delta);
      else if (event.type === "response.completed") response = event.response;
    }
    if (!response) throw new Error("the model's stream ended without a response.completed event");

    const calls = response.output.filter((item) => item.type === "function_call");
    if (calls.length === 0) {
      answer.finish();
      return;
    }
    input.push(...toResponseInputItems(response.output));
    for (const call of calls) {
      const output = getWeather(JSON.parse(call.arguments));
      input.push({ type: "function_call_output", call_id: call.call_id, output });
    }
  }
  throw new Error(`no answer after ${MAX_MODEL_CALLS} model calls`);
});

export default agent;
