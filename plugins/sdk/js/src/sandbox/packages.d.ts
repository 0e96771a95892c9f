/** Types for the packages that `warren build` installs in its toolchain, and for the one WASI import. */

declare module "buffer/" {
  export { default } from "node:buffer";
}
declare module "events/" {
  export { default } from "node:events";
}
declare module "path-browserify" {
  export { default } from "node:path";
}
declare module "readable-stream" {
  export { default } from "node:stream";
}
declare module "string_decoder/" {
  export { default } from "node:string_decoder";
}
declare module "util/" {
  export { default } from "node:util";
}
declare module "fast-equals" {
  export function circularDeepEqual(left: unknown, right: unknown): boolean;
}
declare module "event-target-shim" {
  export const Event: typeof globalThis.Event;
  export const EventTarget: typeof globalThis.EventTarget;
  export function defineEventAttribute(prototype: object, type: string): void;
  export function setErrorHandler(handler: (error: Error) => void): void;
  export function setWarningHandler(handler: () => void): void;
}
declare module "formdata-polyfill/esm.min.js" {
  export const FormData: typeof globalThis.FormData;
  export type FormData = globalThis.FormData;
  export function formDataToBlob<T>(form: FormData): T;
}
declare module "core-js/*" {}
declare module "unorm" {}
declare module "wasi:cli/environment@0.2.12" {
  export function getEnvironment(): [name: string, value: string][];
}
