// Runs the graph that the message's `metadata.graph` names, and returns its `log` and the size of its storage.

import { Annotation, DeltaChannel, interrupt, START, StateGraph } from "@langchain/langgraph";
import { Agent, state } from "warren";
import { Checkpointer, runGraph } from "warren/langgraph";

const LARGE_TEXT_REPEAT_COUNT = 1_000_000;

const TextState = Annotation.Root({ text: Annotation() });
const State = Annotation.Root({
  text: Annotation(),
  log: Annotation({ reducer: (log, items) => [...log, ...items], default: () => [] }),
});
const DeltaState = Annotation.Root({
  text: Annotation(),
  log: new DeltaChannel((log, writes) => [...log, ...writes.flat()], { snapshotFrequency: 4 }),
});

function buildSequence(schema, nodes) {
  return new StateGraph(schema).addSequence(nodes).addEdge(START, Object.keys(nodes)[0]);
}

const appendText = ({ text }) => ({ log: [text] });

function verifyText({ text }) {
  interrupt("Continue?");
  return { log: [text === "a🐇".repeat(LARGE_TEXT_REPEAT_COUNT)], text: "" };
}

function awaitMessage(_, { configurable: { task } }) {
  task.working("Waiting");
  return { log: [task.receive(600_000).text] };
}

const askingSubgraph = buildSequence(TextState, { ask: () => ({ text: `right=${interrupt("Right?")}` }) }).compile();
const copyingSubgraph = buildSequence(TextState, { copy: ({ text }) => ({ text }) }).compile();

const builders = {
  append: buildSequence(State, { copy: copyingSubgraph, append: appendText }),
  delta: buildSequence(DeltaState, { append: appendText }),
  questions: buildSequence(State, { ask: () => ({ log: [interrupt("First?"), interrupt({ question: 2 })] }) }),
  parallel: buildSequence(State, { left: () => ({ log: [`left=${interrupt("Left?")}`] }) })
    .addNode("right", async () => ({ log: [(await askingSubgraph.invoke({ text: "" })).text] }))
    .addEdge(START, "right"),
  large: buildSequence(State, { fill: () => ({ text: "a🐇".repeat(LARGE_TEXT_REPEAT_COUNT) }), verify: verifyText }),
  breakpoint: buildSequence(State, { paused: appendText }),
  blocking: buildSequence(State, { receive: awaitMessage }),
};

function describeResult({ log }) {
  const sizes = state.context.keys().map((key) => state.context.get(key).length);
  return { data: { log, keyCount: sizes.length, storedSize: sizes.reduce((sum, size) => sum + size) } };
}

export default new Agent({ name: "graphs", inputModes: ["*/*"] }).skill({ id: "run" }, (task, message) => {
  const { graph: name, configurable } = message.metadata;
  const interruptBefore = name === "breakpoint" ? ["paused"] : undefined;
  const graph = builders[name].compile({ checkpointer: new Checkpointer(), interruptBefore });
  const config = { configurable: { ...configurable, task } };
  return runGraph(graph, task, message, { input: { text: message.text }, output: describeResult, config });
});
