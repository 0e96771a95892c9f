/** The agent's `settings` table from `warren.toml`. */

import type { Json, Metadata } from "../content.ts";
import { callHost } from "../host.ts";

export function all<T = Metadata>(): T {
  return JSON.parse(callHost(({ settings }) => settings.all()));
}

export function get<T = Json>(key: string): T | undefined {
  const table = all();
  return Object.hasOwn(table, key) ? table[key] : undefined;
}
