/**
 * Write an A2A agent that runs in Warren.
 *
 * The project's default export is an `Agent` with skills. A handler runs one turn in a fresh sandbox: it takes the
 * `Task` and the client's `Message`, and returns content, nothing, or an outcome such as `inputRequired(...)`. An
 * exception fails the task. A call to the host blocks until it is done; its `Async` form lets other work continue.
 */

export { Agent } from "./agent.ts";
export type { Artifact, Content, Json, Message, Metadata, Part, Reply } from "./content.ts";
export type { AgentCard, Handler, SkillCard } from "./declarations.ts";
export { HostError } from "./host.ts";
export { authRequired, completed, failed, inputRequired, Outcome, rejected, reply } from "./outcome.ts";
export * as agents from "./services/agents.ts";
export * as http from "./services/http.ts";
export * as log from "./services/log.ts";
export * as models from "./services/models.ts";
export * as settings from "./services/settings.ts";
export * as state from "./services/state.ts";
export { randomBytes, sleep, sleepAsync } from "./services/system.ts";
export * as tools from "./services/tools.ts";
export type { ArtifactOptions, Stream, Task, TextStream } from "./task.ts";
