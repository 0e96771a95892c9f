/** Chat with the language models that the operator granted. */

import { type Content, type Json, lowerParts, Message, type Metadata, stringifyOptionalJson } from "../content.ts";
import type * as wit from "../contract.ts";
import { beginCall, callHost, checkText, Handle } from "../host.ts";

export type ToolCall = wit.ToolCall;

/** A function that the model may ask to have called. One from `tools.granted()` is accepted too. */
export interface Tool {
  name: string;
  description: string;
  inputSchema: Json;
}

/** The model's response. Append it to the messages to continue the conversation. */
export interface Answer {
  role: "assistant";
  text: string;
  toolCalls: ToolCall[];
  /** As the model gave it, such as `stop`, `length` or `tool_calls`. */
  finishReason: string;
  inputTokens: number;
  outputTokens: number;
}

/** A string is the user's. A `Message` counts as its role says, so `task.history()` can be passed as it is. */
export type ChatMessage =
  | string
  | Message
  | { role: "system"; text: string }
  | { role: "user"; parts: Content }
  | { role: "assistant"; text: string; toolCalls?: ToolCall[] }
  | { role: "tool"; callId: string; text: string };

export interface ChatOptions {
  /** The default is `default`. */
  model?: string;
  system?: string;
  tools?: Tool[];
  /** A JSON Schema that the answer's text must follow. */
  outputSchema?: Json;
  /** Sampling options, such as `temperature` and `max_tokens`. */
  options?: Metadata;
}

/** An answer in progress. Iterate over it, with `for` or `for await`, for the text as it comes. */
export class Chat {
  private readonly chat: Handle<wit.Chat>;
  /** Set once the chat has ended: returns its answer, or throws its error. */
  private getResult: (() => Answer) | undefined;

  constructor(chat: wit.Chat) {
    this.chat = new Handle(chat);
  }

  *[Symbol.iterator](): Generator<string> {
    for (let delta = this.readDelta(); delta !== undefined; delta = this.readDelta()) yield delta;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<string> {
    while (!this.getResult) {
      await this.chat.waitUntilReady();
      const delta = this.readDelta();
      if (delta !== undefined) yield delta;
    }
  }

  /** As `finish`, but other work continues. */
  async finishAsync(): Promise<Answer> {
    for await (const _delta of this);
    return this.finish();
  }

  /** Waits for the end and returns the whole answer. */
  finish(): Answer {
    if (this.getResult) return this.getResult();
    const { answer, finishReason, inputTokens, outputTokens } = this.callChat((chat) => chat.finish());
    const tokens = { inputTokens: Number(inputTokens), outputTokens: Number(outputTokens) };
    const result: Answer = { role: "assistant", ...answer, finishReason, ...tokens };
    this.setResult(() => result);
    return result;
  }

  private readDelta(): string | undefined {
    const delta = this.getResult ? undefined : this.callChat((chat) => chat.next());
    if (typeof delta === "string") return delta;
    this.finish();
    return undefined;
  }

  private callChat<T>(call: (chat: wit.Chat) => T): T {
    try {
      return callHost(() => call(this.chat.open));
    } catch (error) {
      this.setResult(() => {
        throw error;
      });
      throw error;
    }
  }

  /** Frees the request at once, since a queued call may be waiting for it. */
  private setResult(getResult: () => Answer): void {
    this.getResult = getResult;
    this.chat.close();
  }

  /** Aborts the request. */
  close(): void {
    this.chat.close();
  }
}

export function granted(): string[] {
  return callHost(({ models }) => models.granted());
}

export function chat(messages: ChatMessage | ChatMessage[], settings: ChatOptions = {}): Chat {
  const request = lowerRequest(messages, settings);
  return new Chat(callHost(({ models }) => models.start(checkText(settings.model ?? "default"), request)));
}

/** As `chat`, but other work continues. A refusal by the model comes from `for await` or `finishAsync`. */
export async function chatAsync(messages: ChatMessage | ChatMessage[], settings: ChatOptions = {}): Promise<Chat> {
  const request = lowerRequest(messages, settings);
  return new Chat(await beginCall(({ models }) => models.begin(checkText(settings.model ?? "default"), request)));
}

function lowerRequest(messages: ChatMessage | ChatMessage[], settings: ChatOptions): wit.ChatRequest {
  const messageList = Array.isArray(messages) ? [...messages] : [messages];
  if (settings.system !== undefined) messageList.unshift({ role: "system", text: settings.system });
  return {
    messages: messageList.map(lowerMessage),
    tools: (settings.tools ?? []).map((tool) => ({
      name: checkText(tool.name),
      description: checkText(tool.description),
      inputSchema: checkText(stringifyOptionalJson(tool.inputSchema)),
    })),
    outputSchema: stringifyOptionalJson(settings.outputSchema),
    options: stringifyOptionalJson(settings.options),
  };
}

function lowerMessage(message: ChatMessage): wit.ChatMessage {
  if (typeof message === "string") return { tag: "user", val: lowerParts(message) };
  if (message instanceof Message) {
    const { role, parts } = message;
    return lowerMessage(role === "user" ? { role, parts } : { role: "assistant", text: message.text });
  }
  switch (message.role) {
    case "system":
      return { tag: "system", val: checkText(message.text) };
    case "user":
      return { tag: "user", val: lowerParts(message.parts) };
    case "assistant": {
      const lowerToolCall = (call: ToolCall): ToolCall => ({
        id: checkText(call.id),
        name: checkText(call.name),
        arguments: checkText(call.arguments),
      });
      return {
        tag: "assistant",
        val: { text: checkText(message.text), toolCalls: (message.toolCalls ?? []).map(lowerToolCall) },
      };
    }
    case "tool":
      return { tag: "tool", val: { callId: checkText(message.callId), text: checkText(message.text) } };
    default:
      throw new TypeError("a chat message's role is system, user, assistant or tool");
  }
}
