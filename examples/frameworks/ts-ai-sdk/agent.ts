import { openai } from "@ai-sdk/openai";
import { ToolLoopAgent, tool } from "ai";
import { Agent } from "warren";
import { z } from "zod";

const assistant = new ToolLoopAgent({
  model: openai("gpt-6.2-sol"),
  instructions: "Answer questions about the weather.",
  tools: {
    getWeather: tool({
      description: "Returns the weather in a city.",
      inputSchema: z.object({ city: z.string() }),
      execute: async ({ city }) => `It is sunny in ${city}.`,
    }),
  },
});

const agent = new Agent({ name: "ts-ai-sdk", description: "Answers questions about the weather" });

agent.skill({ id: "weather", description: "Reports the weather in a city" }, async (task, message) => {
  const answer = task.streamText();
  const result = await assistant.stream({ prompt: message.text });
  // `textStream` omits error parts, so a failed model call would complete the task.
  for await (const part of result.stream) {
    if (part.type === "text-delta") answer.write(part.text);
    else if (part.type === "error") throw part.error;
  }
  answer.finish();
});

export default agent;
