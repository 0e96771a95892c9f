/** Parts, messages and artifacts. */

import type * as wit from "./contract.ts";
import { checkOptionalText, checkText, toUint8Array } from "./host.ts";
import { parseJson, parseProperty, stringifyJson, stringifyProperty } from "./json.ts";

// biome-ignore lint/suspicious/noExplicitAny: as for JSON.parse, the author says what the value is
export type Json = any;
export type Metadata = Record<string, Json>;

/** One of `text`, `raw` (a file's bytes), `url` (a file by reference) or `data` (any JSON value). */
export interface Part {
  text?: string;
  raw?: Uint8Array;
  url?: string;
  data?: Json;
  mediaType?: string;
  filename?: string;
  metadata?: Metadata;
}

/** A string is a text part, and a list is several parts. */
export type Content = string | Part | (string | Part)[];

/** A message that the agent writes: content, or parts with metadata and extensions. */
export type Reply = Content | { parts: Content; metadata?: Metadata; extensions?: string[] };

export class Parts {
  readonly parts: Part[];

  constructor(parts: wit.Part[]) {
    this.parts = parts.map(liftPart);
  }

  /** The text parts, joined by line breaks. */
  get text(): string {
    return this.joinText("\n");
  }

  /** The value of the first data part. */
  get data(): Json {
    return this.parts.find((part) => part.data !== undefined)?.data;
  }

  /** The parts that have `raw` or `url`. */
  get files(): Part[] {
    return this.parts.filter((part) => part.raw !== undefined || part.url !== undefined);
  }

  protected joinText(separator: string): string {
    const texts: string[] = [];
    for (const part of this.parts) if (part.text !== undefined) texts.push(part.text);
    return texts.join(separator);
  }
}

/** A message of the conversation. */
export class Message extends Parts {
  readonly id: string;
  readonly role: "user" | "agent";
  readonly metadata: Metadata | undefined;
  /** URIs of the extensions that this message uses. */
  readonly extensions: string[];
  readonly referenceTaskIds: string[];

  constructor(message: wit.Message) {
    super(message.parts);
    this.id = message.id;
    this.role = message.role;
    this.metadata = parseOptionalJson(message.metadata);
    this.extensions = message.extensions;
    this.referenceTaskIds = message.referenceTaskIds;
  }
}

/** A result of a task, or one chunk of it. */
export class Artifact extends Parts {
  readonly id: string;
  readonly name: string | undefined;
  readonly description: string | undefined;
  readonly metadata: Metadata | undefined;
  readonly extensions: string[];

  constructor(artifact: wit.Artifact) {
    super(artifact.parts);
    this.id = artifact.id;
    this.name = artifact.name ?? undefined;
    this.description = artifact.description ?? undefined;
    this.metadata = parseOptionalJson(artifact.metadata);
    this.extensions = artifact.extensions;
  }

  /** The text parts, concatenated without a separator. */
  override get text(): string {
    return this.joinText("");
  }
}

export function parseOptionalJson(json: string | null | undefined): Json {
  return typeof json === "string" ? parseJson(json) : undefined;
}

export function stringifyOptionalJson(value: Json): string | null {
  return value === undefined || value === null ? null : stringifyJson(value);
}

export function encodeJson(value: Json): Uint8Array {
  return toUint8Array(stringifyOptionalJson(value) ?? "null");
}

export function decodeJson(stored: Uint8Array | null | undefined): Json {
  return stored ? parseJson(new TextDecoder().decode(stored)) : undefined;
}

function liftPart({ content, mediaType, filename, metadata }: wit.Part): Part {
  const part: Part =
    content.tag === "bytes"
      ? { raw: toUint8Array(content.val) }
      : content.tag === "data"
        ? parseProperty("data", content.val)
        : { [content.tag]: content.val };
  if (typeof mediaType === "string") part.mediaType = mediaType;
  if (typeof filename === "string") part.filename = filename;
  if (metadata) part.metadata = parseOptionalJson(metadata);
  return part;
}

function lowerContent(part: Part | undefined): wit.Part["content"] {
  if (part?.text !== undefined) return { tag: "text", val: checkText(part.text) };
  if (part?.raw !== undefined) return { tag: "bytes", val: toUint8Array(part.raw) };
  if (part?.url !== undefined) return { tag: "url", val: checkText(part.url) };
  if (part?.data !== undefined) return { tag: "data", val: checkText(stringifyProperty(part, "data")) };
  throw new TypeError("a part is a string, or an object with text, raw, url or data; write { data: value } for JSON");
}

function lowerPart(part: string | Part): wit.Part {
  if (typeof part === "string") {
    return { content: { tag: "text", val: checkText(part) }, mediaType: null, filename: null, metadata: null };
  }
  return {
    content: lowerContent(part),
    mediaType: checkOptionalText(part.mediaType),
    filename: checkOptionalText(part.filename),
    metadata: stringifyOptionalJson(part.metadata),
  };
}

export function lowerParts(content: Content): wit.Part[] {
  return Array.isArray(content) ? content.map(lowerPart) : [lowerPart(content)];
}

export function lowerReply(reply: Reply): wit.Reply {
  if (typeof reply !== "object" || !("parts" in reply)) {
    return { parts: lowerParts(reply), metadata: null, extensions: [] };
  }
  const extensions = (reply.extensions ?? []).map(checkText);
  return { parts: lowerParts(reply.parts), metadata: stringifyOptionalJson(reply.metadata), extensions };
}
