/** LangGraph.js on Warren: compile a graph with `checkpointer: new Checkpointer()`, and call `runGraph` in a skill. */

export { Checkpointer } from "./checkpointer.ts";
export { type RunOptions, runGraph } from "./run.ts";
