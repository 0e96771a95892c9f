import assert from "node:assert/strict";
import { test } from "node:test";
import { type Given, TestHost } from "warren/testing";

// The provider's library requires a key, even though `onHttp` answers its requests.
process.env.OPENAI_API_KEY = "test";
const { default: agent } = await import("./agent.ts");

/** Mocks OpenAI's Responses API: it calls the tool, and then repeats the tool's output. */
const onHttp: Given["onHttp"] = (request) => {
  const { output } = JSON.parse(new TextDecoder().decode(request.body)).input.at(-1);
  const call = { type: "function_call", call_id: "call_1", name: "getWeather", arguments: '{"city":"Paris"}' };
  const message = { type: "message", role: "assistant", content: [] };
  const item = { ...(output ? { id: "msg_1", ...message } : { id: "fc_1", ...call }), status: "completed" };
  const usage = { input_tokens: 1, output_tokens: 1 };
  const response = { id: `resp_${item.id}`, created_at: 1, model: "mock", status: "completed", output: [item], usage };
  const position = { item_id: item.id, output_index: 0, content_index: 0 };
  const events = [
    { type: "response.created", response },
    { type: "response.output_item.added", ...position, item },
    ...(output ? [{ type: "response.output_text.delta", ...position, delta: output }] : []),
    { type: "response.output_item.done", ...position, item },
    { type: "response.completed", response },
  ];
  const body = events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
  return { headers: { "content-type": "text/event-stream" }, body };
};

test("answers from the tool's result", async () => {
  const host = new TestHost(agent, { onHttp });
  assert.equal((await host.send("What is the weather in Paris?")).state, "completed");
  assert.equal(host.artifacts[0]?.text, "It is sunny in Paris.");
});
