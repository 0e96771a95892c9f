/** Runs a graph as one turn of a task. */

import { AIMessage } from "@langchain/core/messages";
import { Command, type Interrupt, type LangGraphRunnableConfig, type StateSnapshot } from "@langchain/langgraph";
import type { Json, Message, Reply } from "../../content.ts";
import { completed, failed, inputRequired, type Outcome } from "../../outcome.ts";
import type { Task, TextStream } from "../../task.ts";

/** A compiled graph, or the result of `createAgent`. */
interface Graph {
  stream(input: Json, options: Json): Promise<AsyncIterable<Json>>;
  getState(config: Json): Json;
}

export interface RunOptions {
  /** Starts a new task. The default is the message's text under the key `messages`. */
  input?: unknown;
  /** Maps the final state to the task's status message. */
  output?(state: Json): Reply | undefined;
  /** Passed to the graph. */
  config?: LangGraphRunnableConfig;
}

interface Suspension {
  checkpointId: string;
  interruptId?: string;
}

/**
 * Runs `graph` on the thread of the task's context, and streams the text of each AI message as an artifact.
 *
 * `interrupt(value)` ends the turn as input-required, with `value` as the question. The task's next message resumes the
 * graph: `interrupt` returns its data part, or else its text. This function uses the task's saved state.
 */
export async function runGraph(graph: Graph, task: Task, message: Message, options: RunOptions = {}): Promise<Outcome> {
  const config = { ...options.config, configurable: { thread_id: task.contextId, ...options.config?.configurable } };
  task.working();
  const suspension = task.load<Suspension>();
  let input: unknown = null;
  if (!suspension) {
    input = options.input ?? { messages: [{ role: "user", content: message.text }] };
  } else if (suspension.checkpointId !== getCheckpointId(await graph.getState(config))) {
    return failed("the question has expired: another task has since run the graph on this thread");
  } else if (suspension.interruptId !== undefined) {
    input = new Command({
      resume: { [suspension.interruptId]: message.data === undefined ? message.text : message.data },
    });
  }

  const events = await graph.stream(input, { ...config, streamMode: ["messages", "updates"], subgraphs: true });
  const [interrupt] = await forwardEvents(task, events);
  const snapshot: StateSnapshot = await graph.getState(config);
  if (!interrupt && snapshot.next.length === 0) return completed(options.output?.(snapshot.values));

  // Parallel interrupts are asked one per turn. A static breakpoint has no interrupt, and any message resumes it.
  task.save({ checkpointId: getCheckpointId(snapshot), interruptId: interrupt?.id } satisfies Suspension);
  const question = interrupt ? (interrupt.value ?? null) : `Paused before ${snapshot.next.join(", ")}.`;
  return inputRequired(typeof question === "string" ? question : { data: question });
}

/** Writes AI text to the task, and returns the interrupts that stopped the graph. */
async function forwardEvents(task: Task, events: AsyncIterable<[string[], string, Json]>): Promise<Interrupt[]> {
  const streams = new Map<string | undefined, TextStream>();
  const interrupts: Interrupt[] = [];
  for await (const [namespace, mode, payload] of events) {
    if (mode === "messages") {
      const [chunk] = payload;
      const text = AIMessage.isInstance(chunk) ? chunk.text : "";
      if (!text) continue;
      const stream = streams.get(chunk.id) ?? task.streamText();
      streams.set(chunk.id, stream);
      stream.write(text);
    } else if (namespace.length === 0) {
      interrupts.push(...(payload?.__interrupt__ ?? []));
    }
  }
  for (const stream of streams.values()) stream.finish();
  return interrupts;
}

function getCheckpointId(snapshot: StateSnapshot): string {
  return snapshot.config.configurable?.checkpoint_id;
}
