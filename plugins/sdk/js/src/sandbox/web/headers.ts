const NAME = /^[!#$%&'*+.^_`|~0-9a-z-]+$/i;

function normalizeName(name: unknown): string {
  if (!NAME.test(String(name))) throw new TypeError(`"${name}" is not a valid header name`);
  return String(name).toLowerCase();
}

function normalizeValue(name: string, value: unknown): string {
  const trimmed = String(value).replace(/^[\t\n\r ]+|[\t\n\r ]+$/g, "");
  // The value may be a credential, so the error leaves it out.
  if (/[\0\r\n]/.test(trimmed)) throw new TypeError(`the value of the header ${name} has a line break or NUL`);
  return trimmed;
}

export class Headers {
  readonly #values = new Map<string, string[]>();

  constructor(init: HeadersInit | Headers = []) {
    for (const entry of Symbol.iterator in init ? (init as Iterable<string[]>) : Object.entries(init)) {
      const pair = [...entry];
      if (pair.length !== 2) throw new TypeError(`a header is a name and a value, not ${pair.length} items`);
      this.append(pair[0] as string, pair[1] as string);
    }
  }

  append(name: string, value: string): void {
    const key = normalizeName(name);
    this.#values.set(key, [...(this.#values.get(key) ?? []), normalizeValue(key, value)]);
  }

  set(name: string, value: string): void {
    this.#values.set(normalizeName(name), [normalizeValue(name, value)]);
  }

  get(name: string): string | null {
    return this.#values.get(normalizeName(name))?.join(", ") ?? null;
  }

  getSetCookie(): string[] {
    return [...(this.#values.get("set-cookie") ?? [])];
  }

  has(name: string): boolean {
    return this.#values.has(normalizeName(name));
  }

  delete(name: string): void {
    this.#values.delete(normalizeName(name));
  }

  forEach(callback: (value: string, name: string, headers: Headers) => void, thisValue?: unknown): void {
    for (const [name, value] of this) callback.call(thisValue, value, name, this);
  }

  *entries(): Generator<[string, string]> {
    for (const name of [...this.#values.keys()].sort()) {
      const values = this.#values.get(name);
      if (values) for (const value of name === "set-cookie" ? values : [values.join(", ")]) yield [name, value];
    }
  }

  *keys(): Generator<string> {
    for (const [name] of this) yield name;
  }

  *values(): Generator<string> {
    for (const [, value] of this) yield value;
  }

  [Symbol.iterator](): Generator<[string, string]> {
    return this.entries();
  }
}
