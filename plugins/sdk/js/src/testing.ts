/**
 * An in-memory host, for testing handlers without building them. Under `warren test`, each turn runs in the built
 * plugin, in the real sandbox, and the mocks here answer its calls.
 */

import { Agent } from "./agent.ts";
import { Artifact, decodeJson, type Json, lowerReply, Message, type Metadata, Parts, type Reply } from "./content.ts";
import type * as wit from "./contract.ts";
import { HostError, setHostImports } from "./host.ts";
import { parseJson, stringifyJson } from "./json.ts";
import { failed, type Outcome } from "./outcome.ts";
import { runTurn } from "./testing/client.ts";
import {
  createAgentImports,
  createHttpImports,
  createMessage,
  createModelImports,
  createStateImports,
  createToolImports,
  isInterrupted,
  type ServiceMocks,
} from "./testing/services.ts";
import { normalizeContainer } from "./testing/validation.ts";

export { SandboxError } from "./testing/client.ts";
export type { PeerTurn } from "./testing/services.ts";

/** In place of an agent, the plugin that `warren test` loaded, whatever its language. */
export const BUILT_PLUGIN: Agent = new Agent({ name: "built plugin" });

/** The handler's inputs, and mocks of the services. */
export interface Given extends ServiceMocks {
  /** The skill to run; the agent's first if omitted. */
  skill?: string;
  caller?: string;
  scopes?: string[];
  requestMetadata?: Metadata;
  acceptedOutputModes?: string[];
  activeExtensions?: string[];
  restarts?: number;
  settings?: Metadata;
  /** Messages for `task.receive`. */
  inbox?: Reply[];
}

function denyInCancelHandler(functionName: string): () => never {
  return () => {
    throw new HostError("denied", `the cancel handler cannot call \`${functionName}\``);
  };
}

/** As on a real host, an invalid status message fails the task. */
function checkOutcome(outcome: Outcome): Outcome {
  try {
    if (outcome.lowered) normalizeContainer(outcome.lowered);
    return outcome;
  } catch (error) {
    if (!(error instanceof HostError)) throw error;
    return failed(`the agent's output is not valid: ${error.message}`);
  }
}

/**
 * One task: `send` each turn's message, and assert on the output. An exception in it reaches the test. Run
 * one turn at a time.
 */
export class TestHost {
  readonly given: Given;
  readonly progress: Parts[] = [];
  readonly logs: [wit.Level, string][] = [];
  readonly stored: Record<wit.Scope, Map<string, Uint8Array>> = { agent: new Map(), context: new Map() };
  /** The address and task id of each peer's task that was canceled. */
  readonly canceled: [string, string | undefined][] = [];
  private readonly agent: Agent;
  private readonly history: wit.Message[] = [];
  private readonly emitted = new Map<string, wit.Artifact>();
  private checkpoint: Uint8Array | undefined;
  private latestProgress: wit.Reply | undefined;

  constructor(agent: Agent, given: Given = {}) {
    this.agent = agent;
    this.given = given;
  }

  /** With their chunks joined. */
  get artifacts(): Artifact[] {
    return [...this.emitted.values()].map((artifact) => new Artifact(artifact));
  }

  get saved(): Json {
    return decodeJson(this.checkpoint);
  }

  /** Runs one turn. */
  async send(content: Reply): Promise<Outcome> {
    const message = this.recordMessage(content);
    const execute = () => this.agent.execute(new Message(message));
    const outcome = checkOutcome(await (this.runInSandbox(message) ?? this.runNatively(this.createImports(), execute)));
    this.replaceProgress();
    if (outcome.lowered && isInterrupted(outcome.state)) this.history.push(createMessage(outcome.lowered, "agent"));
    return outcome;
  }

  /** Runs the agent's cancel handler. */
  async cancel(): Promise<void> {
    await (this.runInSandbox(null) ?? this.runNatively(this.createCancelImports(), () => this.agent.cancel()));
  }

  /** Returns undefined outside `warren test`. A null `message` runs the cancel handler. */
  private runInSandbox(message: wit.Message | null): Promise<Outcome> | undefined {
    const socketPath = process.env.WARREN_TEST_SOCKET;
    const isBuiltPlugin = this.agent === BUILT_PLUGIN;
    if (!socketPath) {
      if (isBuiltPlugin) throw new Error("BUILT_PLUGIN cannot run natively: run this test with `warren test`");
      return undefined;
    }
    const manifest = isBuiltPlugin ? null : this.agent.manifest();
    const { skill, onSend } = this.given;
    return runTurn(socketPath, this.createImports(), { message, manifest, skill, hasPeerMock: onSend !== undefined });
  }

  private async runNatively<T>(imports: wit.Imports, call: () => T | Promise<T>): Promise<T> {
    setHostImports(imports);
    try {
      return await call();
    } finally {
      setHostImports(undefined);
    }
  }

  private recordMessage(content: Reply): wit.Message {
    const message = createMessage(lowerReply(content), "user");
    this.replaceProgress();
    this.history.push(message);
    return message;
  }

  /** As on a real host, progress enters the history when a later status or message replaces it. */
  private replaceProgress(progress?: wit.Reply): void {
    if (this.latestProgress) this.history.push(createMessage(this.latestProgress, "agent"));
    this.latestProgress = progress;
  }

  private createImports(): wit.Imports {
    const { given } = this;
    return {
      task: this.createTaskImports(),
      log: { write: (level, line) => void this.logs.push([level, line]) },
      settings: { all: () => JSON.stringify(given.settings ?? {}) },
      system: { sleep: () => {}, random: (length) => crypto.getRandomValues(new Uint8Array(length)) },
      state: createStateImports(this.stored),
      http: createHttpImports(given),
      models: createModelImports(given),
      tools: createToolImports(given),
      agents: createAgentImports(given, this.canceled),
    };
  }

  private createCancelImports(): wit.Imports {
    const imports = this.createImports();
    for (const name of ["history", "artifacts", "receive", "working", "emit", "checkpoint", "flush"] as const) {
      imports.task[name] = denyInCancelHandler(`task.${name}`);
    }
    imports.agents.send = denyInCancelHandler("agents.send");
    return imports;
  }

  private createTaskImports(): wit.Imports["task"] {
    const { given } = this;
    return {
      id: () => "test-task",
      contextId: () => "test-context",
      tenant: () => "default",
      skill: () => given.skill ?? JSON.parse(this.agent.manifest()).skills[0].id,
      caller: () => given.caller,
      scopes: () => given.scopes ?? [],
      requestMetadata: () => JSON.stringify(given.requestMetadata),
      acceptedOutputModes: () => given.acceptedOutputModes ?? [],
      activeExtensions: () => given.activeExtensions ?? [],
      restarts: () => given.restarts ?? 0,
      history: (limit) => this.history.slice(Math.max(0, this.history.length - (limit ?? Infinity))),
      artifacts: () => [...this.emitted.values()],
      receive: () => (given.inbox?.length ? this.recordMessage(given.inbox.shift() as Reply) : null),
      working: (progress) => {
        if (!progress) return;
        const normalized = normalizeContainer(progress);
        this.progress.push(new Parts(normalized.parts));
        this.replaceProgress(normalized);
      },
      emit: (artifact, append, _last, checkpoint) => {
        const id = artifact.id || this.generateArtifactId();
        this.addChunk({ ...normalizeContainer(artifact), id }, append);
        this.checkpoint = checkpoint ?? this.checkpoint;
        return id;
      },
      checkpoint: (state) => {
        this.checkpoint = state;
      },
      saved: () => this.checkpoint,
      flush: () => {},
    };
  }

  private generateArtifactId(): string {
    let number = this.emitted.size + 1;
    while (this.emitted.has(`artifact-${number}`)) number++;
    return `artifact-${number}`;
  }

  private addChunk(chunk: wit.Artifact, append: boolean): void {
    const existing = this.emitted.get(chunk.id);
    if (!append) {
      this.emitted.set(chunk.id, { ...chunk, name: chunk.name || null, description: chunk.description || null });
    } else if (existing) {
      existing.parts.push(...chunk.parts);
      if (chunk.metadata) {
        const members = [existing.metadata ?? "{}", chunk.metadata].map((json) => parseJson(json));
        existing.metadata = stringifyJson(Object.assign({}, ...members));
      }
    } else {
      throw new HostError("not-found", `cannot append to the artifact "${chunk.id}", which does not exist`);
    }
  }
}
