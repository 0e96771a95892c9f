/** The WIT contract as both engines present it. */

type Option<T> = T | null | undefined;
type Case<Tag, Value> = { tag: Tag; val: Value };

export interface Part {
  content: Case<"text" | "url" | "data", string> | Case<"bytes", Uint8Array>;
  mediaType: Option<string>;
  filename: Option<string>;
  metadata: Option<string>;
}

export interface Reply {
  parts: Part[];
  metadata: Option<string>;
  extensions: string[];
}

export interface Message extends Reply {
  id: string;
  role: "user" | "agent";
  referenceTaskIds: string[];
}

export interface Artifact extends Reply {
  id: string;
  name: Option<string>;
  description: Option<string>;
}

export type OutcomeState = "completed" | "input-required" | "auth-required" | "rejected" | "failed" | "reply";
export type Outcome = Case<OutcomeState, Option<Reply>>;
export type Level = "debug" | "info" | "warn" | "error";
export type Scope = "agent" | "context";
export type TaskState = Exclude<OutcomeState, "reply"> | "submitted" | "working" | "canceled";

export interface HttpRequest {
  method: string;
  url: string;
  headers: [string, string][];
  body: Uint8Array;
  timeoutMs: Option<number>;
}

export type Pollable = object;

/** A resource whose next call may wait. The pollable is ready when that call would not. */
export interface Operation {
  subscribe(): Pollable;
}

export interface Pending<T> extends Operation {
  wait(): T;
}

export interface Poll {
  wait(pollables: Pollable[], timeoutMs: Option<number>): Iterable<number>;
}

/** The event loop, as the promise forms of the host calls use it. */
export interface Scheduler {
  /** Resolves when the next call on `operation` would not wait, or at `wake`. */
  waitUntilReady(operation: Operation): Promise<void>;
  wake(operation: Operation): void;
  /** Resolves to true once an operation has made progress, or to false if none is being awaited. */
  waitForProgress(): Promise<boolean>;
  sleep(milliseconds: number): Promise<void>;
}

export interface ToolOutput {
  parts: Part[];
  isError: boolean;
}

export interface HttpResponse extends Operation {
  status(): number;
  headers(): [string, string][];
  read(): Option<Uint8Array>;
}

export interface ToolCall {
  id: string;
  name: string;
  /** As the model wrote them: meant to be a JSON object, but unchecked. */
  arguments: string;
}

export interface Answer {
  text: string;
  toolCalls: ToolCall[];
}

export interface Tool {
  name: string;
  description: string;
  inputSchema: string;
}

export type ChatMessage =
  | Case<"system", string>
  | Case<"user", Part[]>
  | Case<"assistant", Answer>
  | Case<"tool", { callId: string; text: string }>;

export interface ChatRequest {
  messages: ChatMessage[];
  tools: Tool[];
  outputSchema: Option<string>;
  options: Option<string>;
}

export interface Chat extends Operation {
  next(): Option<string>;
  finish(): { answer: Answer; finishReason: string; inputTokens: bigint; outputTokens: bigint };
}

export interface Peer {
  /** What `send` takes: a local agent's name or a remote agent's URL. */
  address: string;
  name: string;
  description: string;
  skills: { id: string; name: string; description: string; tags: string[] }[];
  card: string;
}

export interface PeerRequest {
  message: Reply;
  skill: Option<string>;
  taskId: Option<string>;
  contextId: Option<string>;
}

export interface Status {
  state: TaskState;
  message: Option<Message>;
}

export type Update =
  Case<"status", Status> | Case<"artifact", { artifact: Artifact; append: boolean; lastChunk: boolean }>;

export interface Call extends Operation {
  next(): Option<Update>;
  wait(): { taskId: Option<string>; contextId: string; status: Status; artifacts: Artifact[] };
  cancel(): void;
}

export interface Imports {
  task: {
    id(): string;
    contextId(): string;
    skill(): string;
    tenant(): string;
    caller(): Option<string>;
    scopes(): string[];
    requestMetadata(): Option<string>;
    acceptedOutputModes(): string[];
    activeExtensions(): string[];
    restarts(): number;
    history(limit: Option<number>): Message[];
    artifacts(): Artifact[];
    receive(waitMs: number): Option<Message>;
    working(progress: Option<Reply>): void;
    emit(artifact: Artifact, append: boolean, lastChunk: boolean, checkpoint: Option<Uint8Array>): string;
    checkpoint(state: Uint8Array): void;
    saved(): Option<Uint8Array>;
    flush(): void;
  };
  log: { write(level: Level, message: string): void };
  settings: { all(): string };
  system: { sleep(milliseconds: number): void; random(length: number): Uint8Array };
  state: {
    get(scope: Scope, key: string): Option<Uint8Array>;
    set(scope: Scope, key: string, value: Option<Uint8Array>): void;
    compareAndSwap(scope: Scope, key: string, expected: Option<Uint8Array>, value: Option<Uint8Array>): boolean;
    keys(scope: Scope, prefix: string, after: Option<string>): string[];
  };
  http: { send(request: HttpRequest): HttpResponse; begin(request: HttpRequest): Pending<HttpResponse> };
  models: {
    granted(): string[];
    start(model: string, request: ChatRequest): Chat;
    begin(model: string, request: ChatRequest): Chat;
  };
  tools: {
    granted(): (Tool & { server: string })[];
    call(server: string, name: string, json: string): ToolOutput;
    begin(server: string, name: string, json: string): Pending<ToolOutput>;
  };
  agents: {
    granted(): Peer[];
    send(address: string, request: PeerRequest): Call;
    ready(calls: Call[]): number;
    cancelTask(address: string, taskId: string): void;
  };
}
