import { ReadableState, type ReadRequest } from "./readable-state.ts";
import { type Chunk, Continuation } from "./support.ts";

/** Locks `source`, and returns two branches that each receive all of its chunks. */
export function teeStream(source: ReadableState): ReadableState[] {
  const canceled = Promise.withResolvers<void>();
  const reasons = new Map<number, unknown>();
  let isReading = false;
  let isReadDeferred = false;
  let pendingChunk: Chunk;

  // A microtask later, so that an error of the source reaches the branches first.
  const deliver = new Continuation(() => {
    isReadDeferred = false;
    const chunk = pendingChunk as Uint8Array;
    const method = source.isByteStream ? "enqueueBytes" : "enqueue";
    if (first.isOpen) first[method](chunk);
    if (second.isOpen) second[method](chunk);
    isReading = false;
    if (isReadDeferred) pull();
  });
  const request: ReadRequest = {
    onChunk(chunk) {
      pendingChunk = chunk;
      deliver.resumeAfter(undefined);
    },
    onClose() {
      first.close();
      second.close();
      if (reasons.size < 2) canceled.resolve();
    },
    onError() {},
  };

  function pull(): void {
    isReadDeferred = isReading;
    if (isReading) return;
    isReading = true;
    source.read(request);
  }

  function createBranch(index: number): ReadableState {
    const cancel = (reason: unknown): Promise<void> => {
      if (reasons.set(index, reason).size === 2) canceled.resolve(source.cancel([reasons.get(0), reasons.get(1)]));
      return canceled.promise;
    };
    const branch = new ReadableState({ pull, cancel, isSynchronous: true }, 1);
    branch.isByteStream = source.isByteStream;
    return branch;
  }

  const [first, second] = [createBranch(0), createBranch(1)];
  const onErrored = (error: unknown): void =>
    queueMicrotask(() => {
      first.error(error);
      second.error(error);
      if (reasons.size < 2) canceled.resolve();
    });
  source.acquire({ onClosed() {}, onErrored });
  return [first.start(), second.start()];
}
