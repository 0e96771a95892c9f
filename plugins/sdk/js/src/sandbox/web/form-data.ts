/** Installs `FormData`, and converts it to and from the body of a request or response. */

import { FormData, formDataToBlob } from "formdata-polyfill/esm.min.js";
import { defineGlobalClasses } from "../runtime/globals.ts";
import type Blob from "./blob.ts";
import "./file.ts";

export const encodeFormData: (form: FormData) => Blob = formDataToBlob;

export function decodeFormData(bytes: Uint8Array<ArrayBuffer>, contentType: string): FormData {
  const form = new FormData();
  if (/^application\/x-www-form-urlencoded/i.test(contentType)) {
    for (const [name, value] of new URLSearchParams(new TextDecoder().decode(bytes))) form.append(name, value);
    return form;
  }
  const boundary = /^multipart\/form-data;.*\bboundary="?([^";]+)/i.exec(contentType)?.[1];
  if (!boundary) throw new TypeError(`cannot parse a body of type "${contentType}" as FormData`);
  // One character for each byte, so that a file's content survives the split.
  const sections = `\r\n${atob(bytes.toBase64())}`.split(`\r\n--${boundary}`);
  if (!sections.at(-1)?.startsWith("--")) throw new TypeError("the multipart body has no closing boundary");
  for (const section of sections.slice(1, -1)) {
    const headLength = section.indexOf("\r\n\r\n");
    const head = new TextDecoder().decode(Uint8Array.fromBase64(btoa(section.slice(0, headLength))));
    const content = Uint8Array.fromBase64(btoa(section.slice(headLength + 4)));
    const [name, filename] = [/; *name="([^"]*)"/i, /; *filename="([^"]*)"/i].map((pattern) =>
      pattern.exec(head)?.[1]?.replace(/%(0A|0D|22)/g, decodeURIComponent),
    );
    if (headLength < 0 || name === undefined) throw new TypeError("a part of the multipart body has no name");
    const type = /^content-type: *(.*)/im.exec(head)?.[1] ?? "text/plain";
    form.append(
      name,
      filename === undefined ? new TextDecoder().decode(content) : new File([content], filename, { type }),
    );
  }
  return form;
}

defineGlobalClasses({ FormData });
