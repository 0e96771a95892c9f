/**
 * The two steps of `warren build`, which runs them in the project's directory and installs the engine between them.
 *
 *     node main.ts bundle TOOLCHAIN ENTRY ENGINE|auto      prints the engine; reads WARREN_BUILD_ENVIRONMENT
 *     node main.ts componentize TOOLCHAIN ENGINE WIT OUTPUT
 */

import { readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import type { PartialMessage } from "esbuild";
import { bundlePlugin } from "./bundle-plugin.ts";
import { bundleProject } from "./bundle-project.ts";
import { chooseEngine } from "./choose-engine.ts";
import { componentize, extractProjectError, writeWorld } from "./componentize.ts";
import { explainError } from "./diagnostics.ts";
import { type Engine, Toolchain } from "./toolchain.ts";

const BUNDLE_PATH = path.resolve(".warren/bundle.js");
const WORLD_PATH = path.resolve(".warren/world");

async function runBundleStep(toolchain: Toolchain, [entry = "", configuredEngine]: string[]): Promise<void> {
  try {
    const project = await bundleProject(toolchain, entry);
    const { engine, reason } =
      configuredEngine === "auto"
        ? chooseEngine(project)
        : { engine: configuredEngine as Engine, reason: "as configured" };
    const environment = JSON.parse(process.env.WARREN_BUILD_ENVIRONMENT ?? "");
    await writeFile(BUNDLE_PATH, await bundlePlugin(toolchain, project, engine, environment));
    console.error(`Using the engine ${engine}, ${reason}`);
    console.log(engine);
  } catch (error) {
    const { errors } = error as { errors?: PartialMessage[] };
    if (!errors) throw error;
    const options = { kind: "error", color: process.stderr.isTTY } as const;
    console.error((await toolchain.esbuild.formatMessages(errors.map(explainError), options)).join(""));
    process.exitCode = 1;
  }
}

async function runComponentizeStep(
  toolchain: Toolchain,
  [engine, contractDirectory = "", output = ""]: string[],
): Promise<void> {
  await writeWorld(contractDirectory, WORLD_PATH);
  const source = await readFile(BUNDLE_PATH, "utf8");
  try {
    await writeFile(output, await componentize(toolchain, engine as Engine, WORLD_PATH, BUNDLE_PATH, source));
  } catch (error) {
    console.error(`The agent failed while its modules were loading:\n${extractProjectError((error as Error).message)}`);
    process.exitCode = 1;
  }
}

const [step, toolchainDirectory = "", ...parameters] = process.argv.slice(2);
await (step === "bundle" ? runBundleStep : runComponentizeStep)(new Toolchain(toolchainDirectory), parameters);
