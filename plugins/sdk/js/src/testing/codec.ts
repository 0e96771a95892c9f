/** Converts between the contract's values and their JSON form in `warren test`, which is serde's default for the WIT. */

import type { Json } from "../content.ts";

/** The fields whose value is a case of a WIT enum. */
const ENUM_FIELDS = new Set(["role", "state"]);

const toCamelCase = (name: string): string => name.replace(/[-_](.)/g, (_, letter) => letter.toUpperCase());
const toPascalCase = (name: string): string => toCamelCase(`-${name}`);
const joinWords = (name: string, separator: string): string => name.replace(/\B(?=[A-Z])/g, separator).toLowerCase();

export function encodeValue(value: Json): Json {
  if (typeof value === "bigint") return Number(value);
  if (typeof value !== "object" || value === null) return value ?? null;
  if (Array.isArray(value) || value instanceof Uint8Array) return Array.from(value, encodeValue);
  if ("tag" in value) return { [toPascalCase(value.tag)]: encodeValue(value.val) };
  const fields = Object.entries<Json>(value).map(([name, field]) => [
    joinWords(name, "_"),
    ENUM_FIELDS.has(name) ? toPascalCase(field) : encodeValue(field),
  ]);
  return Object.fromEntries(fields);
}

export function decodeValue(value: Json): Json {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(decodeValue);
  const fields = Object.entries<Json>(value).map(([name, field]): [string, Json] => [
    name,
    name === "Bytes" || name === "body" ? Uint8Array.from(field) : decodeValue(field),
  ]);
  // Only the case of a variant starts with a capital letter.
  const variant = fields.find(([name]) => /^[A-Z]/.test(name));
  if (variant) return { tag: joinWords(variant[0], "-"), val: variant[1] };
  return Object.fromEntries(fields.map(([name, field]) => [toCamelCase(name), field]));
}
