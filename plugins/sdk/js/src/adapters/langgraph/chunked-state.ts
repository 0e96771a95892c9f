/**
 * Text of any size in `state.context`, replaced atomically.
 *
 * A key holds either a tag and the value, or a tag and the list of keys that hold its chunks. Chunks are immutable and
 * written first, so one compare-and-swap of the key commits the whole value.
 */

import { HostError } from "../../host.ts";
import { context } from "../../services/state.ts";
import { randomBytes } from "../../services/system.ts";

/** In UTF-16 code units. A compare-and-swap passes two values in one call, and the host allows 4 MiB for each. */
const CHUNK_LENGTH = 1 << 19;
const MAX_ATTEMPTS = 16;
const INLINE_TAG = "=";
const CHUNKED_TAG = "*";

/** The keys under `prefix`, without those of chunks. */
export function listKeys(prefix: string): string[] {
  return context.keys(prefix).filter((key) => !key.includes("#"));
}

export function readValue(key: string): string | undefined {
  return readHeadAndValue(key).value;
}

/** Stores `change(value)`; undefined deletes. `change` runs again if another task wrote first. */
export function updateValue(key: string, change: (value: string | undefined) => string | undefined): void {
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const { head, value } = readHeadAndValue(key);
    if (swapValue(key, head, change(value))) return;
  }
  throw new HostError("unavailable", `other tasks changed state key ${key} during each of ${MAX_ATTEMPTS} writes`);
}

function decodeText(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes);
}

function readHeadAndValue(key: string): { head?: Uint8Array; value?: string } {
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const head = context.get(key);
    if (!head) return {};
    const text = decodeText(head);
    if (text.startsWith(INLINE_TAG)) return { head, value: text.slice(1) };
    const chunks = (JSON.parse(text.slice(1)) as string[]).map((chunkKey) => context.load<string>(chunkKey));
    // A missing chunk means that a writer replaced the value after `head` was read.
    if (!chunks.includes(undefined)) return { head, value: chunks.join("") };
  }
  throw new HostError("unavailable", `other tasks changed state key ${key} during each of ${MAX_ATTEMPTS} reads`);
}

function swapValue(key: string, expectedHead: Uint8Array | undefined, value: string | undefined): boolean {
  // Listed before the swap, these belong to the old value or to writers whose own swap can no longer succeed.
  const oldChunkKeys = context.keys(`${key}#`);
  const isChunked = value !== undefined && value.length > CHUNK_LENGTH;
  const newChunkKeys = isChunked ? writeChunks(key, value) : [];
  const head = isChunked
    ? CHUNKED_TAG + JSON.stringify(newChunkKeys)
    : value === undefined
      ? value
      : INLINE_TAG + value;
  const isSwapped = context.compareAndSwap(key, expectedHead, head);
  for (const chunkKey of isSwapped ? oldChunkKeys : newChunkKeys) context.delete(chunkKey);
  return isSwapped;
}

function writeChunks(key: string, value: string): string[] {
  const generation = randomBytes(8).join("-");
  return Array.from({ length: Math.ceil(value.length / CHUNK_LENGTH) }, (_, index) => {
    const chunkKey = `${key}#${generation}.${index}`;
    // As JSON, which escapes a surrogate pair that the boundary splits.
    context.save(chunkKey, value.slice(index * CHUNK_LENGTH, (index + 1) * CHUNK_LENGTH));
    return chunkKey;
  });
}
