// A scripted model server on loopback, for OpenAI Chat Completions and Responses, Anthropic Messages and Gemini.
//
//     node model-server.mjs [--port N] [--key KEY] [--tokens N] [--delay MILLISECONDS]
//
// It prints `Listening on URL`. If a request offers tools and ends with a user message, the response calls the first
// tool, with the last word of that message as each string argument. Otherwise the response is `Turn N: TEXT`, where N
// counts the user messages and TEXT is the final tool result or user message.
//
// `tokens` pads that answer to N tokens, and `delay` separates streamed tokens. A base URL can override both:
// `URL/tokens/500/delay/300/v1`. With `--key`, a request without that API key gets status 401.
//
// `GET /usage` returns the sum of the tokens that the responses have reported.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";

const { values: options } = parseArgs({
  options: {
    port: { type: "string", default: "0" },
    key: { type: "string" },
    tokens: { type: "string", default: "0" },
    delay: { type: "string", default: "0" },
  },
});

const INPUT_TOKEN_COUNT = 10;
const CREATED_AT = 1_800_000_000;
/** Yielded by a stream before each token but the first; the server sleeps for `delay` there. */
const DELAY = Symbol("delay");

/**
 * @typedef {{ role: "user" | "tool", text: string }} Input
 * @typedef {{ name: string, schema?: { properties?: Record<string, { type?: string }> } }} Tool
 * @typedef {{ inputs: Input[], tools: Tool[] }} Prompt
 * @typedef {{ id: string, name: string, input: Record<string, string> }} ToolCall
 * @typedef {{ id: string, model: string, call?: ToolCall, tokens: string[] }} Completion
 * @typedef {object} Api
 * @property {RegExp} path
 * @property {(body: any) => Prompt} parsePrompt
 * @property {(completion: Completion) => object} buildResponse
 * @property {(completion: Completion) => Iterable<any>} streamEvents
 */

/** @param {any} content A string, or a list of blocks with `text`. @returns {string} */
function getText(content) {
  return typeof content === "string" ? content : content.map((/** @type {any} */ block) => block.text ?? "").join("");
}

/** @param {string[]} tokens @param {(token: string) => object} buildEvent */
function* streamTokens(tokens, buildEvent) {
  for (const [index, token] of tokens.entries()) {
    if (index > 0) yield DELAY;
    yield buildEvent(token);
  }
}

/** @type {Api} */
const chatCompletions = {
  path: /\/chat\/completions$/,
  parsePrompt: ({ messages, tools = [] }) => ({
    inputs: messages
      .filter(({ role }) => role === "user" || role === "tool")
      .map(({ role, content }) => ({ role, text: getText(content) })),
    tools: tools.map((tool) => ({ name: tool.function.name, schema: tool.function.parameters })),
  }),
  buildResponse({ id, model, call, tokens }) {
    const toolCall = call && { name: call.name, arguments: JSON.stringify(call.input) };
    const message = call
      ? { role: "assistant", content: null, tool_calls: [{ id: call.id, type: "function", function: toolCall }] }
      : { role: "assistant", content: tokens.join("") };
    return {
      id: `chatcmpl-${id}`,
      object: "chat.completion",
      created: CREATED_AT,
      model,
      choices: [{ index: 0, message, finish_reason: call ? "tool_calls" : "stop" }],
      usage: {
        prompt_tokens: INPUT_TOKEN_COUNT,
        completion_tokens: tokens.length,
        total_tokens: INPUT_TOKEN_COUNT + tokens.length,
      },
    };
  },
  *streamEvents(completion) {
    const { choices, usage, ...response } = this.buildResponse(completion);
    const { message, finish_reason } = choices[0];
    const buildChunk = (delta, reason = null) => ({
      ...response,
      object: "chat.completion.chunk",
      choices: [{ index: 0, delta, finish_reason: reason }],
    });
    const toolCalls = message.tool_calls?.map((call, index) => ({ index, ...call }));
    yield buildChunk({ role: "assistant", content: toolCalls ? null : "", tool_calls: toolCalls });
    yield* streamTokens(completion.tokens, (content) => buildChunk({ content }));
    yield buildChunk({}, finish_reason);
    yield { ...buildChunk({}), choices: [], usage };
    yield "[DONE]";
  },
};

/** @type {Api} */
const responses = {
  path: /\/responses$/,
  parsePrompt: ({ input, tools = [] }) => ({
    inputs: (typeof input === "string" ? [{ role: "user", content: input }] : input)
      .filter(({ role, type }) => role === "user" || type === "function_call_output")
      .map(({ role, content, output }) => ({ role: role ?? "tool", text: getText(content ?? output) })),
    tools: tools.map(({ name, parameters }) => ({ name, schema: parameters })),
  }),
  buildResponse({ id, model, call, tokens }) {
    const content = [{ type: "output_text", text: tokens.join(""), annotations: [], logprobs: [] }];
    const item = call
      ? {
          type: "function_call",
          id: `fc_${id}`,
          call_id: call.id,
          name: call.name,
          arguments: JSON.stringify(call.input),
        }
      : { type: "message", id: `msg_${id}`, role: "assistant", content };
    return {
      id: `resp_${id}`,
      object: "response",
      created_at: CREATED_AT,
      model,
      status: "completed",
      output: [{ ...item, status: "completed" }],
      parallel_tool_calls: true,
      tool_choice: "auto",
      tools: [],
      usage: {
        input_tokens: INPUT_TOKEN_COUNT,
        input_tokens_details: { cached_tokens: 0, cache_write_tokens: 0 },
        output_tokens: tokens.length,
        output_tokens_details: { reasoning_tokens: 0 },
        total_tokens: INPUT_TOKEN_COUNT + tokens.length,
      },
    };
  },
  *streamEvents(completion) {
    const response = this.buildResponse(completion);
    const item = response.output[0];
    let sequenceNumber = 0;
    const buildEvent = (type, fields) => ({ type: `response.${type}`, sequence_number: sequenceNumber++, ...fields });
    const position = { item_id: item.id, output_index: 0 };
    const emptyItem = { ...item, status: "in_progress", ...(completion.call ? { arguments: "" } : { content: [] }) };
    yield buildEvent("created", { response: { ...response, status: "in_progress", output: [], usage: null } });
    yield buildEvent("output_item.added", { output_index: 0, item: emptyItem });
    if (completion.call) {
      yield buildEvent("function_call_arguments.delta", { ...position, delta: item.arguments });
      yield buildEvent("function_call_arguments.done", { ...position, name: item.name, arguments: item.arguments });
    } else {
      const [part] = item.content;
      const textPosition = { ...position, content_index: 0 };
      yield buildEvent("content_part.added", { ...textPosition, part: { ...part, text: "" } });
      yield* streamTokens(completion.tokens, (delta) =>
        buildEvent("output_text.delta", { ...textPosition, delta, logprobs: [] }),
      );
      yield buildEvent("output_text.done", { ...textPosition, text: part.text, logprobs: [] });
      yield buildEvent("content_part.done", { ...textPosition, part });
    }
    yield buildEvent("output_item.done", { output_index: 0, item });
    yield buildEvent("completed", { response });
  },
};

/** @type {Api} */
const anthropicMessages = {
  path: /\/messages$/,
  parsePrompt: ({ messages, tools = [] }) => ({
    inputs: messages
      .filter(({ role }) => role === "user")
      .map(({ content }) => {
        const result = Array.isArray(content) && content.find(({ type }) => type === "tool_result");
        return result ? { role: "tool", text: getText(result.content) } : { role: "user", text: getText(content) };
      }),
    tools: tools.map(({ name, input_schema }) => ({ name, schema: input_schema })),
  }),
  buildResponse: ({ id, model, call, tokens }) => ({
    id: `msg_${id}`,
    type: "message",
    role: "assistant",
    model,
    content: [call ? { type: "tool_use", ...call } : { type: "text", text: tokens.join("") }],
    stop_reason: call ? "tool_use" : "end_turn",
    stop_sequence: null,
    usage: { input_tokens: INPUT_TOKEN_COUNT, output_tokens: tokens.length },
  }),
  *streamEvents(completion) {
    const { call, tokens } = completion;
    const message = this.buildResponse(completion);
    const buildDelta = (delta) => ({ type: "content_block_delta", index: 0, delta });
    const emptyBlock = { ...message.content[0], ...(call ? { input: {} } : { text: "" }) };
    yield { type: "message_start", message: { ...message, content: [], stop_reason: null } };
    yield { type: "content_block_start", index: 0, content_block: emptyBlock };
    if (call) yield buildDelta({ type: "input_json_delta", partial_json: JSON.stringify(call.input) });
    yield* streamTokens(tokens, (text) => buildDelta({ type: "text_delta", text }));
    yield { type: "content_block_stop", index: 0 };
    const delta = { stop_reason: message.stop_reason, stop_sequence: null };
    yield { type: "message_delta", delta, usage: message.usage };
    yield { type: "message_stop" };
  },
};

/** @type {Api} */
const gemini = {
  path: /\/models\/[^/]+:(streamG|g)enerateContent$/,
  parsePrompt: ({ contents, tools = [] }) => ({
    inputs: contents
      .filter(({ role }) => role !== "model")
      .map(({ parts }) => {
        const result = parts.find((part) => part.functionResponse)?.functionResponse.response;
        if (!result) return { role: "user", text: getText(parts) };
        // Gemini requires an object, so each library wraps a string result under a key of its own.
        const text = result.result ?? result.output ?? result.content ?? result.return_value;
        return { role: "tool", text: typeof text === "string" ? text : JSON.stringify(result) };
      }),
    tools: tools
      .flatMap((tool) => tool.functionDeclarations ?? [])
      .map((tool) => ({
        name: tool.name,
        schema: tool.parameters ?? tool.parametersJsonSchema ?? tool.parameters_json_schema,
      })),
  }),
  buildResponse({ id, model, call, tokens }) {
    const part = call ? { functionCall: { name: call.name, args: call.input } } : { text: tokens.join("") };
    return {
      responseId: id,
      modelVersion: model,
      candidates: [{ index: 0, content: { role: "model", parts: [part] }, finishReason: "STOP" }],
      usageMetadata: {
        promptTokenCount: INPUT_TOKEN_COUNT,
        candidatesTokenCount: tokens.length,
        totalTokenCount: INPUT_TOKEN_COUNT + tokens.length,
      },
    };
  },
  *streamEvents(completion) {
    const { tokens } = completion;
    const response = this.buildResponse(completion);
    const buildChunk = (text, finishReason) => ({
      ...response,
      candidates: [{ index: 0, content: { role: "model", parts: [{ text }] }, finishReason }],
    });
    let remaining = tokens.length;
    yield* streamTokens(tokens, (text) => buildChunk(text, --remaining === 0 ? "STOP" : undefined));
    if (completion.call) yield response;
  },
};

let completionCount = 0;
let reportedTokenCount = 0;

/** @param {Prompt} prompt @param {string} model @param {number} tokenCount @returns {Completion} */
function runScript({ inputs, tools }, model, tokenCount) {
  const id = String(++completionCount);
  const input = inputs.at(-1);
  if (!input) throw new Error("the request has no user message and no tool result");
  const [tool] = tools;
  if (tool && input.role === "user") {
    const lastWord = input.text.match(/[\p{L}\p{N}]+/gu)?.at(-1) ?? "";
    const strings = Object.entries(tool.schema?.properties ?? {}).filter(([, { type }]) =>
      /^string$/i.test(type ?? ""),
    );
    const toolInput = Object.fromEntries(strings.map(([name]) => [name, lastWord]));
    return { id, model, call: { id: `call_${id}`, name: tool.name, input: toolInput }, tokens: [] };
  }
  // A client that relies on server-side history sends only the tool result.
  const turn = inputs.filter(({ role }) => role === "user").length || 1;
  const tokens = `Turn ${turn}: ${input.text}`.split(/(?= )/);
  while (tokens.length < tokenCount) tokens.push(" token");
  return { id, model, tokens };
}

/** @param {import("node:http").ServerResponse} response @param {number} status @param {object} body */
function sendJson(response, status, body) {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

/** @param {import("node:http").ServerResponse} response @param {Iterable<any>} events @param {number} delay */
async function sendEvents(response, events, delay) {
  const connection = new AbortController();
  response.on("close", () => connection.abort());
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of events) {
    if (event === DELAY) {
      if (delay > 0) await sleep(delay, undefined, connection);
      continue;
    }
    const data = typeof event === "string" ? event : JSON.stringify(event);
    const hasCapacity = response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${data}\n\n`);
    if (!hasCapacity) await once(response, "drain", connection);
  }
  response.end();
}

/** @param {import("node:http").IncomingMessage} request @param {import("node:http").ServerResponse} response */
async function handleRequest(request, response) {
  const { pathname } = new URL(request.url ?? "/", "http://127.0.0.1");
  if (pathname === "/usage") return response.end(String(reportedTokenCount));
  const api = [chatCompletions, responses, anthropicMessages, gemini].find(({ path }) => path.test(pathname));
  if (!api) return sendJson(response, 404, { error: { message: `no API at ${pathname}` } });
  const { authorization, "x-api-key": anthropicKey, "x-goog-api-key": geminiKey } = request.headers;
  const key = anthropicKey ?? geminiKey ?? authorization?.replace("Bearer ", "");
  if (options.key && key !== options.key) return sendJson(response, 401, { error: { message: "incorrect API key" } });

  const getOption = (/** @type {"tokens" | "delay"} */ name) =>
    Number(pathname.match(`/${name}/(\\d+)/`)?.[1] ?? options[name]);
  const body = /** @type {any} */ (await json(request));
  const model = body.model ?? pathname.match(/\/models\/([^/]+):/)?.[1];
  const completion = runScript(api.parsePrompt(body), model, getOption("tokens"));
  reportedTokenCount += INPUT_TOKEN_COUNT + completion.tokens.length;
  if (body.stream || pathname.endsWith(":streamGenerateContent")) {
    await sendEvents(response, api.streamEvents(completion), getOption("delay"));
  } else {
    sendJson(response, 200, api.buildResponse(completion));
  }
}

const server = createServer({ noDelay: true }, (request, response) =>
  handleRequest(request, response).catch((error) => {
    if (response.headersSent) response.destroy();
    else sendJson(response, 400, { error: { message: String(error) } });
  }),
);
server.listen(Number(options.port), "127.0.0.1", () => {
  console.log(`Listening on http://127.0.0.1:${server.address().port}`);
});
