import { Agent, inputRequired, type Message, type Task } from "warren";
import * as a2ui from "./a2ui.ts";
import { diagnoseTrace, INCIDENTS } from "./incidents.ts";

/** Emits one result as Markdown, as data and, if the client has activated the extension, as a surface. */
function emitResult(task: Task, heading: string, lines: a2ui.Line[], data: object): void {
  const markdown = [`# ${heading}`, "", ...lines.map(({ text }) => `- ${text}`), "", "_Sample data._"].join("\n");
  const extensions = task.activeExtensions.filter((uri) => uri === a2ui.EXTENSION);
  const surface = extensions.length > 0 ? a2ui.buildSurface(task.id, `${heading} (sample data)`, lines) : [];
  const parts = [{ text: markdown, mediaType: "text/markdown" }, { data: { sample: true, ...data } }, ...surface];
  task.artifact(parts, { name: task.skill, extensions });
}

/** Looks for a trace id in the text, then in an A2UI `userAction`, then in `trace_id` of the metadata. */
function findIncident(task: Task, message: Message) {
  const candidates = [
    message.text,
    message.data?.userAction?.context?.trace_id,
    task.requestMetadata.trace_id,
    message.metadata?.trace_id,
  ];
  const words = candidates.flatMap((text) => (typeof text === "string" ? text.toLowerCase().split(/\W+/) : []));
  return words.map((word) => INCIDENTS.find(({ trace_id }) => trace_id === word)).find(Boolean);
}

const agent = new Agent({
  name: "Incidents",
  description: "Lists and diagnoses incidents in sample data",
  inputModes: ["text/plain", "application/json", a2ui.MEDIA_TYPE],
  outputModes: ["text/markdown", "application/json", a2ui.MEDIA_TYPE],
  extensions: [{ uri: a2ui.EXTENSION, description: "Results as A2UI surfaces" }],
});

agent.skill(
  { id: "list_incidents", description: "Lists the open incidents", examples: ["What is open right now?"] },
  (task) => {
    task.working("Fetching the open incidents");
    const incidents = INCIDENTS.map(({ trace_id, title, severity }) => ({ trace_id, title, severity }));
    const lines = incidents.map(({ trace_id, title, severity }) => ({
      text: `${title} (${severity}), trace ${trace_id}`,
      action: { name: "diagnose_incident", context: { trace_id } },
    }));
    emitResult(task, "Open incidents", lines, { incidents });
  },
);

agent.skill(
  {
    id: "diagnose_incident",
    description: "Finds the cause of the incident whose trace is metadata.trace_id",
    examples: ["Why did trace 4bf92f3577b34da6 fail?"],
  },
  (task, message) => {
    const incident = findIncident(task, message);
    if (!incident) return inputRequired(`Which trace? I have ${INCIDENTS.map(({ trace_id }) => trace_id).join(", ")}.`);
    const { trace_id, title, trace } = incident;
    task.working(`Reading trace ${trace_id}`);
    const diagnosis = diagnoseTrace(trace);
    task.working(`Narrowed it down to ${diagnosis.service}`);
    const lines = [`Cause: ${diagnosis.service}, ${diagnosis.cause}`, `Path: ${diagnosis.path.join(" → ")}`];
    emitResult(
      task,
      title,
      lines.map((text) => ({ text })),
      { trace_id, ...diagnosis },
    );
    return;
  },
);

export default agent;
