/** Unicode property escapes for StarlingMonkey, which is built without their tables. */

import { defineGlobals } from "../runtime/globals.ts";

/** The build appends this: for each property that the bundle names, its code points as the inside of a class. */
declare const warrenUnicodeProperties: () => Record<string, string>;

const properties = warrenUnicodeProperties();

function expandProperties(pattern: string, flags: string): string {
  let classDepth = 0;
  return pattern.replace(/\\[pP]\{[^}]*\}|\\.|[[\]]/gs, (token) => {
    // Classes nest only with the `v` flag.
    if (token === "[") classDepth = flags.includes("v") ? classDepth + 1 : 1;
    else if (token === "]") classDepth = Math.max(0, classDepth - 1);
    const ranges = Object.hasOwn(properties, token) ? properties[token] : undefined;
    return ranges === undefined ? token : classDepth > 0 && !flags.includes("v") ? ranges : `[${ranges}]`;
  });
}

function expandArguments([pattern, flags]: unknown[]): unknown[] {
  const hasProperties = typeof pattern === "string" && /[uv]/.test(`${flags ?? ""}`) && /\\[pP]\{/.test(pattern);
  return [hasProperties ? expandProperties(pattern, `${flags}`) : pattern, flags];
}

const EngineRegExp = RegExp;
const ExpandingRegExp: RegExpConstructor = new Proxy(EngineRegExp, {
  apply: (target, thisValue, parameters) => Reflect.apply(target, thisValue, expandArguments(parameters)),
  construct: (target, parameters, newTarget) =>
    Reflect.construct(target, expandArguments(parameters), newTarget === ExpandingRegExp ? target : newTarget),
});
defineGlobals({ RegExp: ExpandingRegExp });
