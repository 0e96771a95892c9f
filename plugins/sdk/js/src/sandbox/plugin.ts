/** The component's exports. */

import { Agent } from "../agent.ts";
import { Message } from "../content.ts";
import type * as wit from "../contract.ts";
import { HostError, setHostImports } from "../host.ts";
import { formatValue, isError, setStackParser } from "../inspect.ts";
import { failed, type Outcome } from "../outcome.ts";
import * as log from "../services/log.ts";
import { performCheckpoint, scheduler } from "./runtime/event-loop.ts";
import { translateStack } from "./runtime/source-locations.ts";

export interface Exports {
  describe(): string;
  execute(message: wit.Message): wit.Outcome | Promise<wit.Outcome>;
  cancel(): unknown;
}

export interface PluginOptions {
  imports: wit.Imports;
  poll: wit.Poll;
  /** Runs the top-level code of the project and its packages, and gives the default export. */
  evaluateProject(): Promise<{ agent: unknown }>;
  /** The result of the build's call to `evaluateProject`. */
  evaluation: Promise<{ agent: unknown }>;
  /** Runs until `getResult` gives a value, and returns that in the form that the engine's exports take. */
  runEventLoop<T>(poll: wit.Poll, getResult: () => T | undefined, onError: (error: unknown) => T): T | Promise<T>;
  /** Present if the project refers to `process`. */
  environment?: {
    /** Loads the turn's variables, and returns the names that top-level code read with another value. */
    enterTurn(): string[];
    reevaluate<T>(evaluate: () => Promise<T>): Promise<T>;
  };
}

export function createPlugin({
  imports,
  poll,
  evaluateProject,
  evaluation,
  runEventLoop,
  environment,
}: PluginOptions): Exports {
  setStackParser(translateStack);
  const [snapshotAgent, manifest] = loadAtBuildTime(evaluation);
  setHostImports(imports, scheduler);

  function callAgent<T>(call: (agent: Agent) => T | Promise<T>): T | Promise<T> {
    const staleNames = environment?.enterTurn();
    if (!environment || !staleNames?.length) return call(snapshotAgent);
    log.warn(
      `Top-level code read ${staleNames.join(", ")} at build time with another value, so it runs again in each turn. ` +
        "To avoid that cost, build with the same `env` in the project's warren.toml, or read it in a handler.",
    );
    return environment.reevaluate(evaluateProject).then(({ agent }) => call(checkAgent(agent)));
  }

  function runTurn(call: (agent: Agent) => Outcome | Promise<Outcome>): wit.Outcome | Promise<wit.Outcome> {
    let result: wit.Outcome | undefined;
    try {
      const outcome = callAgent(call);
      if (outcome instanceof Promise) {
        outcome.then(lowerOutcome, reportUncaught).then((lowered) => {
          result = lowered;
        });
      } else result = lowerOutcome(outcome);
      performCheckpoint();
    } catch (error) {
      return reportUncaught(error);
    }
    return result ?? runEventLoop(poll, () => result, reportUncaught);
  }

  return {
    describe: () => manifest,
    execute: (message) => runTurn((agent) => agent.execute(new Message(message))),
    cancel: () => runTurn((agent) => Promise.resolve(agent.cancel()).then(() => failed())),
  };
}

function checkAgent(agent: unknown): Agent {
  if (agent instanceof Agent) return agent;
  throw new TypeError("the default export must be an Agent: add `export default agent`");
}

function loadAtBuildTime(evaluation: PluginOptions["evaluation"]): [Agent, manifest: string] {
  try {
    const agent = getEvaluatedAgent(evaluation);
    return [agent, agent.manifest()];
  } catch (error) {
    // The engines decorate each line of a report, so the build extracts this from between the markers.
    throw new Error(`PROJECT_ERROR(${encodeURIComponent(formatValue(error).toWellFormed())})PROJECT_ERROR`);
  }
}

function getEvaluatedAgent(evaluation: PluginOptions["evaluation"]): Agent {
  let result: PromiseSettledResult<{ agent: unknown }> | undefined;
  Promise.allSettled([evaluation]).then((results) => {
    result = results[0];
  });
  performCheckpoint();
  if (!result) {
    throw new Error("a top-level `await` needs a timer or the host, and the build has neither: move it into a handler");
  }
  if (result.status === "rejected") throw result.reason;
  return checkAgent(result.value.agent);
}

function lowerOutcome(outcome: Outcome): wit.Outcome {
  return { tag: outcome.state, val: outcome.lowered };
}

/** Logs the stack and causes for the operator, and fails the task with the exception alone. */
function reportUncaught(error: unknown): wit.Outcome {
  log.error(`Uncaught ${formatValue(error)}`);
  const summary = error instanceof HostError ? error.message : isError(error) ? String(error) : formatValue(error);
  return lowerOutcome(failed(summary));
}
