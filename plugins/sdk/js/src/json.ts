/** JSON that keeps the digits of a number which a double cannot hold, for as long as the property is unchanged. */

type JsonContainer = Record<string, unknown>;

/** A double holds any number of 15 significant digits and an exponent of two. */
const MAY_LOSE_PRECISION = /\d[\d.]{15}|\d[eE][+-]?\d{3}/;

const sourceJson = JSON as unknown as {
  parse(
    text: string,
    reviver: (this: JsonContainer, key: string, value: unknown, context: { source: string }) => unknown,
  ): JsonContainer;
  rawJSON(text: string): unknown;
};

/** For each object or array, the source text of its rounded numbers by key. Undefined until there is one. */
let sourcesByContainer: WeakMap<object, Map<string, string>> | undefined;

/** Parses `json` into the property `key` of a new object, which lets a top-level number keep its digits too. */
export function parseProperty(key: string, json: string): JsonContainer {
  if (!MAY_LOSE_PRECISION.test(json)) return { [key]: JSON.parse(json) };
  const result: JsonContainer = {};
  let lastSource: string | undefined;
  result[key] = sourceJson.parse(json, function (name, value, { source }) {
    const isRounded = typeof value === "number" && String(value) !== source && MAY_LOSE_PRECISION.test(source);
    lastSource = isRounded ? source : undefined;
    if (isRounded) recordSource(this, name, source);
    return value;
  });
  // The reviver's last call is for the root.
  if (lastSource !== undefined) recordSource(result, key, lastSource);
  return result;
}

function recordSource(container: object, key: string, source: string): void {
  sourcesByContainer ??= new WeakMap();
  sourcesByContainer.set(container, (sourcesByContainer.get(container) ?? new Map()).set(key, source));
}

export function parseJson(json: string): unknown {
  return parseProperty("value", json).value;
}

function restoreDigits(this: object, key: string, value: unknown): unknown {
  if (typeof value === "bigint") return sourceJson.rawJSON(String(value));
  const source = typeof value === "number" ? sourcesByContainer?.get(this)?.get(key) : undefined;
  return source !== undefined && Number(source) === value ? sourceJson.rawJSON(source) : value;
}

/** A BigInt is written as an integer. */
export function stringifyJson(value: unknown): string {
  if (sourcesByContainer) return JSON.stringify(value, restoreDigits);
  try {
    // A replacer makes this several times slower.
    return JSON.stringify(value);
  } catch {
    return JSON.stringify(value, restoreDigits);
  }
}

export function stringifyProperty(container: object, key: string): string {
  return stringifyJson(restoreDigits.call(container, key, Reflect.get(container, key)));
}
