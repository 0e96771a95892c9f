import { AgentCard, Task, TaskArtifactUpdateEvent, TaskState, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, type AgentExecutor, type ExecutionEventBus, type RequestContext } from "@a2a-js/sdk/server";
import { Agent } from "warren";

/** Uses only `@a2a-js/sdk`, so it also runs in that SDK's own server. */
class ReverseExecutor implements AgentExecutor {
  async execute({ taskId, contextId, task, userMessage }: RequestContext, eventBus: ExecutionEventBus): Promise<void> {
    const publishStatus = (state: TaskState, text?: string): void => {
      const message = text ? { messageId: crypto.randomUUID(), role: "ROLE_AGENT", parts: [{ text }] } : undefined;
      const event = TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status: { state, message } });
      eventBus.publish(AgentEvent.statusUpdate(event));
    };
    const status = { state: TaskState.TASK_STATE_SUBMITTED };
    eventBus.publish(AgentEvent.task(task ?? Task.fromJSON({ id: taskId, contextId, status })));

    const input = userMessage.parts.map(({ content }) => (content?.$case === "text" ? content.value : "")).join("\n");
    const text = input.replace(/^reverse/, "").trim();
    if (!text) return publishStatus(TaskState.TASK_STATE_INPUT_REQUIRED, "Which text should I reverse?");

    publishStatus(TaskState.TASK_STATE_WORKING);
    const reversed = [...text].reverse().join("");
    const words = reversed.match(/\S+\s*/g) ?? [];
    for (const [index, word] of words.entries()) {
      const artifact = { artifactId: "reversed", parts: [{ text: word }] };
      const chunk = { taskId, contextId, artifact, append: index > 0, lastChunk: index === words.length - 1 };
      eventBus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(chunk)));
    }
    publishStatus(TaskState.TASK_STATE_COMPLETED);
  }

  async cancelTask(taskId: string, eventBus: ExecutionEventBus): Promise<void> {
    console.log(`Canceled task ${taskId}`);
    const status = { state: TaskState.TASK_STATE_CANCELED };
    eventBus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, status })));
  }
}

const card = AgentCard.fromJSON({
  name: "ts-executor",
  description: "Reverses text",
  version: "1.0.0",
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain"],
  skills: [
    {
      id: "reverse-text",
      name: "Reverse text",
      description: "Reverses the characters of a text",
      tags: ["text"],
      examples: ["reverse Hello, A2A!"],
    },
  ],
});

export default Agent.fromExecutor(new ReverseExecutor(), card);
