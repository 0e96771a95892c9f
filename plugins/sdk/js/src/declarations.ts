/** What an agent declares: its card, and the card and handler of each skill. */

import type { Message, Metadata, Reply } from "./content.ts";
import type { Outcome } from "./outcome.ts";
import type { Task } from "./task.ts";

interface CardFields {
  name?: string;
  description?: string;
  /** Media types, wildcards allowed. The default is `text/plain`. */
  inputModes?: string[];
  outputModes?: string[];
}

export interface AgentCard extends CardFields {
  version?: string;
  documentationUrl?: string;
  iconUrl?: string;
  provider?: { organization: string; url: string };
  extensions?: { uri: string; description?: string; required?: boolean; params?: Metadata }[];
  /** What the operator is asked to grant. */
  wants?: Partial<Record<"hosts" | "secrets" | "folders" | "models" | "tools" | "agents" | "settings", string[]>>;
  /** Lets a turn interrupted by a crash run again from its saved state. */
  resumable?: boolean;
}

/** The host routes messages by the name, description, tags and examples. */
export interface SkillCard extends CardFields {
  id: string;
  tags?: string[];
  examples?: string[];
  /** The scopes that a caller must hold. */
  scopes?: string[];
}

// biome-ignore lint/suspicious/noConfusingVoidType: a handler with no return statement completes its task
export type HandlerResult = Outcome | Reply | undefined | void;

/** Runs one turn of a skill. */
export type Handler = (task: Task, message: Message) => HandlerResult | Promise<HandlerResult>;
