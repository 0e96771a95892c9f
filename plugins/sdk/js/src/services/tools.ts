/** The tools of the MCP servers that the operator granted. */

import { type Json, type Metadata, Parts } from "../content.ts";
import type { ToolOutput } from "../contract.ts";
import { awaitCall, callHost, checkText } from "../host.ts";
import { stringifyJson } from "../json.ts";

export interface Tool {
  server: string;
  name: string;
  description: string;
  inputSchema: Json;
}

/** `isError` means that the tool ran and reported a failure, which the parts describe. */
export type Output = Parts & { isError: boolean };

export function granted(): Tool[] {
  return callHost(({ tools }) => tools.granted()).map((tool) => ({
    ...tool,
    inputSchema: JSON.parse(tool.inputSchema),
  }));
}

export function call(server: string, name: string, input: Metadata = {}): Output {
  return liftOutput(
    callHost(({ tools }) => tools.call(checkText(server), checkText(name), checkText(stringifyJson(input)))),
  );
}

/** As `call`, but other work continues. Aborting `signal` abandons the call. */
export async function callAsync(
  server: string,
  name: string,
  input: Metadata = {},
  { signal }: { signal?: AbortSignal } = {},
): Promise<Output> {
  const json = checkText(stringifyJson(input));
  return liftOutput(await awaitCall(({ tools }) => tools.begin(checkText(server), checkText(name), json), signal));
}

function liftOutput({ parts, isError }: ToolOutput): Output {
  return Object.assign(new Parts(parts), { isError });
}
