/** One event loop for timers and for every host operation, on both engines. */

import type * as wit from "../../contract.ts";
import { hasHostImports, releaseResource } from "../../host.ts";
import { formatValue } from "../../inspect.ts";
import * as log from "../../services/log.ts";
import { runMicrotasks } from "./microtasks.ts";
import { unhandledRejections } from "./promise.ts";
import { getNextTimer, readClock } from "./timers.ts";

/** By operation, since the host counts each pollable toward `limits.resources`. */
const subscriptions = new Map<wit.Operation, { pollable: wit.Pollable; ready: PromiseWithResolvers<void> }>();

let progress: PromiseWithResolvers<boolean> | undefined;

export const scheduler: wit.Scheduler = {
  waitUntilReady(operation) {
    let subscription = subscriptions.get(operation);
    if (!subscription) {
      subscription = { pollable: operation.subscribe(), ready: Promise.withResolvers() };
      subscriptions.set(operation, subscription);
    }
    return subscription.ready.promise;
  },
  wake(operation) {
    const subscription = subscriptions.get(operation);
    if (!subscription) return;
    subscriptions.delete(operation);
    releaseResource(subscription.pollable);
    subscription.ready.resolve();
  },
  waitForProgress() {
    progress ??= Promise.withResolvers();
    return progress.promise;
  },
  sleep: (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds)),
};

/** Runs every microtask, then reports the rejections that none of them handled. */
export function performCheckpoint(): void {
  runMicrotasks();
  // Those of the build stay for each turn to report, since the build has no log.
  if (unhandledRejections.size === 0 || !hasHostImports()) return;
  for (const reason of unhandledRejections.values()) log.error(`Unhandled rejection: ${formatValue(reason)}`);
  unhandledRejections.clear();
}

function reportProgress(hasProgress: boolean): void {
  progress?.resolve(hasProgress);
  progress = undefined;
  performCheckpoint();
}

/** Waits for the next operation or timer, and runs what has become ready. */
export function runIteration(poll: wit.Poll): void {
  if (progress && subscriptions.size === 0) {
    reportProgress(false);
    return;
  }
  const deadline = getNextTimer()?.deadline;
  if (deadline === undefined && subscriptions.size === 0) {
    throw new Error("the handler awaits a promise that no timer or host call can settle");
  }
  const timeoutMs = deadline === undefined ? null : Math.max(0, Math.ceil(deadline - readClock()));
  if (subscriptions.size > 0 || timeoutMs !== 0) {
    const entries = [...subscriptions];
    const pollables = entries.map(([, { pollable }]) => pollable);
    for (const index of poll.wait(pollables, timeoutMs)) {
      const entry = entries[index];
      if (entry) scheduler.wake(entry[0]);
    }
    performCheckpoint();
    if (progress) reportProgress(true);
  }
  const timer = getNextTimer();
  if (timer && timer.deadline <= readClock()) {
    timer.fire();
    performCheckpoint();
  }
}
