/** Hosts an `AgentExecutor` of `@a2a-js/sdk`, for `Agent.fromExecutor`. */

import type { AgentCard, Handler, SkillCard } from "../../declarations.ts";
import type { Task } from "../../task.ts";
import { EventBus } from "./event-bus.ts";
import { type Executor, Turn } from "./turn.ts";
import * as v1 from "./v1.ts";
import * as v03 from "./v03.ts";

export type { Executor };

/** The fields of the SDK's `AgentCard` that the adapter reads. The host supplies interfaces and security. */
export interface ExecutorCard
  extends Pick<AgentCard, "name" | "description" | "version" | "documentationUrl" | "iconUrl" | "provider"> {
  /** Only a 0.3 card has this, so it selects the SDK version. */
  url?: string;
  capabilities?: Pick<AgentCard, "extensions">;
  defaultInputModes?: string[];
  defaultOutputModes?: string[];
  skills?: SkillCard[];
}

interface Adapter {
  card: AgentCard;
  skills: SkillCard[];
  execute: Handler;
  cancel(task: Task): Promise<void>;
}

export function adaptExecutor(executor: Executor, card: ExecutorCard): Adapter {
  if (typeof executor?.execute !== "function") throw new TypeError("executor must be an instance of AgentExecutor");
  if (typeof card?.name !== "string") throw new TypeError("card must be an AgentCard, with a name");
  const codec = card.url !== undefined && !("supportedInterfaces" in card) ? v03 : v1;
  const { name, description, version, documentationUrl, iconUrl, provider } = card;
  // The SDK accepts a card with no skills; the host requires one to route to.
  const skills = card.skills?.length ? card.skills : [{ id: "default", description }];
  return {
    card: {
      name,
      description,
      version,
      documentationUrl: documentationUrl || undefined,
      iconUrl: iconUrl || undefined,
      provider,
      inputModes: card.defaultInputModes,
      outputModes: card.defaultOutputModes,
      extensions: card.capabilities?.extensions,
    },
    skills,
    execute: (task, message) => new Turn(task, codec).run(executor, message),
    // A canceled task accepts no more output, so the events are discarded.
    cancel: (task) => executor.cancelTask(task.id, new EventBus(() => {})),
  };
}
