import { interrupt } from "@langchain/langgraph";
import { ChatOpenAI } from "@langchain/openai";
import { createAgent, tool } from "langchain";
import { Agent } from "warren";
import { Checkpointer, runGraph } from "warren/langgraph";
import { z } from "zod";

const bookHotel = tool(
  ({ city }) => {
    // The task waits as input-required, with no sandbox, and this call returns the client's answer.
    const answer = interrupt(`Book a hotel in ${city}?`);
    return answer === "yes" ? `Booked a hotel in ${city}.` : "The user declined.";
  },
  {
    name: "book_hotel",
    description: "Books a hotel in a city, after the user confirms.",
    schema: z.object({ city: z.string() }),
  },
);

const graph = createAgent({
  // A model given by name is loaded with a dynamic import, which a bundler cannot follow.
  model: new ChatOpenAI({ model: "gpt-6.2-sol", useResponsesApi: true }),
  tools: [bookHotel],
  systemPrompt: "Book hotels for the user.",
  checkpointer: new Checkpointer(),
});

const agent = new Agent({ name: "ts-langgraph", description: "Books hotels" });

agent.skill({ id: "book-hotel", description: "Books a hotel in a city" }, (task, message) =>
  runGraph(graph, task, message),
);

export default agent;
