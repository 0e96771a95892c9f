// An executor that runs the steps in its message's `metadata.steps`. `sdk.js` is sdk-v1.js or sdk-v03.js.

import { Agent } from "warren";
import * as sdk from "./sdk.js";

function describeContext({ context, request, task }) {
  const getText = ({ parts }) => parts.map(sdk.getPartText).join("");
  const restored = task && {
    state: sdk.getStateName(task.status.state),
    question: getText(task.status.message),
    metadata: task.metadata,
    history: task.history.map(getText),
    artifacts: task.artifacts.map(getText),
  };
  return {
    user: context.user.userName,
    isAuthenticated: context.user.isAuthenticated,
    extensions: context.requestedExtensions,
    requestMetadata: request?.metadata,
    task: restored ?? null,
  };
}

async function runStep({ op, text, state, metadata, append, last }, context, eventBus) {
  const { taskId, contextId, task, userMessage } = context;
  const parts = text === undefined ? [] : [sdk.createPart("text", text)];
  const message = { messageId: crypto.randomUUID(), parts };
  const publish = (kind, data) => eventBus.publish(sdk.createEvent(kind, data));
  const publishArtifact = (artifact, flags) => publish("artifactUpdate", { taskId, contextId, artifact, ...flags });
  switch (op) {
    case "task":
      return publish("task", task ?? { id: taskId, contextId, status: { state: sdk.parseState("submitted") } });
    case "status": {
      const status = { state: sdk.parseState(state), message: text && message };
      return publish("statusUpdate", { taskId, contextId, status, metadata });
    }
    case "chunk":
      return publishArtifact({ artifactId: "answer", parts }, { append, lastChunk: last });
    case "echo": {
      const fields = { name: "Echo", metadata: { count: 1 }, extensions: userMessage.extensions };
      return publishArtifact({ artifactId: "echo", parts: userMessage.parts.map(sdk.copyPart), ...fields });
    }
    case "describe":
      return publishArtifact({ artifactId: "context", parts: [sdk.createPart("data", describeContext(context))] });
    case "reply":
      return publish("message", { ...message, metadata: { count: 1 } });
    case "wait":
      return new Promise((resolve) => setTimeout(resolve, 600_000));
    default:
      throw new Error(text);
  }
}

const executor = {
  async execute(context, eventBus) {
    for (const step of context.userMessage.metadata.steps) await runStep(step, context, eventBus);
    eventBus.finished();
  },
  async cancelTask(taskId, eventBus) {
    eventBus.publish(sdk.createEvent("statusUpdate", { taskId, status: { state: sdk.parseState("canceled") } }));
    console.log(`Canceled task ${taskId}`);
  },
};

export default Agent.fromExecutor(executor, {
  ...sdk.cardAddress,
  name: "Scripted",
  description: "Runs steps",
  version: "2.0.0",
  provider: { organization: "Example", url: "https://example.com" },
  capabilities: { extensions: [{ uri: "https://example.com/extension", params: { level: 2 } }] },
  defaultInputModes: ["*/*"],
  defaultOutputModes: ["text/plain"],
  skills: [
    { id: "run", name: "Run", description: "Runs steps", tags: ["test"], examples: ["Run these"] },
    { id: "draw", name: "Draw", description: "Draws", tags: ["test"], outputModes: ["image/png"] },
  ],
});
