/**
 * `process.env`. In a turn it is the placeholders, under top-level assignments, under the operator's `env`. The build
 * records what top-level code reads, because the snapshot may hold values made from it.
 */

import { getEnvironment } from "wasi:cli/environment@0.2.12";

type Variables = Record<string, string | undefined>;

/** The build appends this. `build` is the placeholders under the `env` of the project's warren.toml. */
declare const warrenEnvironment: () => { placeholders: Variables; build: Variables };

const { placeholders, build } = warrenEnvironment();
const variables: Variables = { ...build };
/** Undefined is a deletion. */
const assignments = new Map<string, string | undefined>();
const readNames = new Set<string>();
let isEnumerated = false;
let phase: "build" | "reevaluation" | "handler" = "build";
/** They take precedence over top-level assignments. At build time they are the project's own `env`. */
let operatorVariables: Variables = Object.fromEntries(
  Object.entries(build).filter(([name, value]) => value !== placeholders[name]),
);

function recordRead(name: string | symbol): void {
  if (phase === "build" && typeof name === "string") readNames.add(name);
}

function getOwn(source: Variables, name: string): string | undefined {
  return Object.hasOwn(source, name) ? source[name] : undefined;
}

function assignVariable(name: string, value: string | undefined): true {
  if (phase === "build") assignments.set(name, value);
  if (phase !== "handler" && Object.hasOwn(operatorVariables, name)) return true;
  if (value === undefined) delete variables[name];
  else variables[name] = value;
  return true;
}

export const env: Variables = new Proxy(variables, {
  get(target, name) {
    recordRead(name);
    return Reflect.get(target, name);
  },
  has(target, name) {
    recordRead(name);
    return name in target;
  },
  getOwnPropertyDescriptor(target, name) {
    recordRead(name);
    return Reflect.getOwnPropertyDescriptor(target, name);
  },
  ownKeys(target) {
    isEnumerated ||= phase === "build";
    return Reflect.ownKeys(target);
  },
  set: (_target, name, value) => assignVariable(String(name), String(value)),
  deleteProperty: (_target, name) => assignVariable(String(name), undefined),
});

function resetVariables(): void {
  for (const name of Object.keys(variables)) delete variables[name];
  Object.assign(variables, placeholders, operatorVariables);
}

/** Loads the turn's variables, and returns the names that top-level code read with another value. */
export function enterTurn(): string[] {
  operatorVariables = Object.fromEntries(getEnvironment());
  resetVariables();
  const names = isEnumerated ? Object.keys({ ...build, ...variables }) : [...readNames];
  const staleNames = names.filter((name) => getOwn(build, name) !== getOwn(variables, name));
  phase = "reevaluation";
  if (staleNames.length > 0) return staleNames;
  for (const [name, value] of assignments) assignVariable(name, value);
  phase = "handler";
  return [];
}

export async function reevaluate<T>(evaluate: () => Promise<T>): Promise<T> {
  const result = await evaluate();
  phase = "handler";
  return result;
}
