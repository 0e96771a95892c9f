// The probe in JavaScript. The Rust probe's top comment lists the ops.

import * as warren from "warren";
import { Agent, agents, HostError, http, log, models, settings, state, tools } from "warren";

const agent = new Agent({
  name: "Probe",
  description: "Calls any import on request",
  version: "1.2.3",
  provider: { organization: "Warren", url: "https://example.com/warren" },
  inputModes: ["*/*"],
  outputModes: ["*/*"],
  extensions: [{ uri: "urn:warren:test:probe", description: "Marks nothing", params: { level: 1 } }],
  resumable: true,
});

const isOp = (part) => typeof part.data?.op === "string";
const getStore = (op) => (op.scope === "context" ? state.context : state.agent);
const resolveAfter = (ms, value) => new Promise((resolve) => setTimeout(resolve, ms, value));
let counter = 0;

const ops = {
  task: (_, task) => ({
    id: task.id,
    contextId: task.contextId,
    skill: task.skill,
    tenant: task.tenant,
    caller: task.caller,
    scopes: task.scopes,
    requestMetadata: Object.keys(task.requestMetadata).length > 0 ? task.requestMetadata : null,
    acceptedOutputModes: task.acceptedOutputModes,
    activeExtensions: task.activeExtensions,
    restarts: task.restarts,
    saved: task.load(),
  }),
  message: (_, _task, message) => renderMessage(message),
  echo(_, task, message) {
    const parts = message.parts.filter((part) => !isOp(part));
    task.artifact(parts, { name: "echo" });
  },
  history: (op, task) => task.history(op.limit).map(renderMessage),
  artifacts: (_, task) => task.artifacts().map(renderArtifact),
  receive: (op, task) => renderMessage(task.receive(op.waitMs)),
  working: (op, task) => task.working(buildReply(op)),
  emit: (op, task) => task.artifact(op.text, { last: false, ...op, save: op.checkpoint }),
  stream({ chunks }, task) {
    const stream = task.stream();
    for (const chunk of chunks.slice(0, -1)) stream.write(chunk);
    return stream.finish(chunks.at(-1));
  },
  checkpoint: (op, task) => task.save(op.state),
  flush: (_, task) => task.flush(),
  sleep: (op) => resolveAfter(op.ms),
  log: ({ level = "info", text }) => ({ ...log, stdout: console.log, stderr: console.warn })[level](text),
  settings: () => settings.all(),
  counter: () => ++counter,
  random: () => ({ system: crypto.randomUUID().replaceAll("-", ""), language: Math.random() }),
  clock: () => Date.now(),
  "state-get"(op) {
    const value = getStore(op).get(op.key);
    return value && new TextDecoder().decode(value);
  },
  "state-set": (op) =>
    typeof op.value === "string" ? getStore(op).set(op.key, op.value) : getStore(op).delete(op.key),
  "state-swap": (op) => getStore(op).compareAndSwap(op.key, op.expected, op.value),
  "state-keys": (op) => getStore(op).keys(op.prefix),
  "state-increment": (op) => getStore(op).update(op.key, (count = 0) => count + 1),
  http(op) {
    const response = http.request(op.method ?? "GET", op.url, op);
    if (op.then === "drop") return response.close();
    return { status: response.status, headers: response.headers, body: response.text() };
  },
  fetch: (op) => fetch(op.url, op).then((response) => response.text(), String),
  models: () => models.granted(),
  chat(op) {
    const chat = models.chat(op.text, op);
    const pieces = [...chat];
    const { role: _, ...answer } = chat.finish();
    return { pieces, ...answer };
  },
  tools: () => tools.granted(),
  tool(op) {
    const { parts, isError } = tools.call(op.server, op.name, op.arguments);
    return { parts: parts.map(renderPart), isError };
  },
  agents: () => agents.granted().map((peer) => ({ ...peer, skills: peer.skills.map((skill) => skill.id) })),
  send(op) {
    const call = startCall(op);
    if (op.then === "drop") return call.wait() && call.close();
    if (op.then === "wait-cancel") {
      call.wait();
      call.cancel();
      return renderReport(call.wait(), []);
    }
    const updates = op.then ? [op.then !== "wait" && call.next()].filter(Boolean) : [...call];
    if (op.then === "cancel") call.cancel();
    return op.then === "leave" ? null : renderReport(call.wait(), updates);
  },
  "send-all"(op) {
    const entries = op.calls.map((request, index) => ({ index, call: startCall(request), updates: [] }));
    const running = [...entries];
    const order = [];
    while (running.length > 0) {
      const position = agents.ready(running.map(({ call }) => call));
      const update = running[position].call.next();
      if (update) running[position].updates.push(update);
      else order.push(running.splice(position, 1)[0].index);
    }
    return { order, reports: entries.map(({ call, updates }) => renderReport(call.wait(), updates)) };
  },
  "cancel-task": (op) => agents.cancelTask(op.address, op.taskId),
};

agent.skill(
  { id: "probe", name: "Probe", description: "Runs the ops in the message's data parts", tags: ["probe"] },
  async (task, message) => {
    const requestedOps = message.parts.filter(isOp).map((part) => part.data);
    for (const op of requestedOps.length > 0 ? requestedOps : [{ op: "message" }]) {
      if (op.op === "end") {
        const createOutcome = { ...warren }[op.state.replace("-r", "R")];
        return createOutcome(buildReply(op));
      }
      if (op.op === "throw") throw new RangeError(op.text);
      let result;
      try {
        result = { ok: await ops[op.op](op, task, message) };
      } catch (error) {
        if (!(error instanceof HostError)) throw error;
        result = { error: { code: error.code, message: error.message } };
      }
      task.artifact({ data: JSON.parse(JSON.stringify(result, (_, value) => value ?? null)) }, { name: "result" });
    }
  },
);

agent.skill(
  {
    id: "probe-other",
    name: "Other",
    description: "Shows that skills reach their own handlers",
    tags: ["other"],
    inputModes: ["text/x-probe-other"],
  },
  async () => (await Promise.all([resolveAfter(2, "other"), resolveAfter(1, "skill").finally(() => {})])).join(" "),
);

agent.onCancel((task) => {
  let record = task.load() ?? "";
  if (record.startsWith('{"op"')) {
    const op = JSON.parse(record);
    try {
      record = JSON.stringify(ops[op.op](op, task) ?? null);
    } catch (error) {
      if (!(error instanceof HostError)) throw error;
      record = `${error.code}: ${error.message}`;
    }
  }
  state.agent.set(`canceled/${task.id}`, record);
});

function buildReply(op) {
  if (op.noParts) return [];
  return op.text === undefined ? undefined : { ...op, parts: op.text };
}

function startCall(op) {
  const parts = [...(op.text === undefined ? [] : [op.text]), ...(op.data ?? []).map((data) => ({ data }))];
  return agents.send(op.address, parts, op);
}

function renderPart({ raw, mediaType, filename, metadata, ...content }) {
  return { ...(raw ? { bytes: [...raw] } : content), mediaType, filename, metadata };
}

function renderMessage(message) {
  return message && { ...message, text: message.text, parts: message.parts.map(renderPart) };
}

function renderArtifact(artifact) {
  return { ...artifact, parts: artifact.parts.map(renderPart) };
}

function renderUpdate({ kind, state, message, artifact, append, last }) {
  return kind === "status" ? { state, text: message?.text } : { artifact: renderArtifact(artifact), append, last };
}

function renderReport(report, updates) {
  const artifacts = report.artifacts.map(renderArtifact);
  return { ...report, updates: updates.map(renderUpdate), message: renderMessage(report.message), artifacts };
}

export default agent;
