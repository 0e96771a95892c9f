// Renders message and artifact parts. They are untrusted, so no URL is fetched and no content is executed.

import { renderButton } from "./components.js";
import { h } from "./dom.js";
import { formatBytes, formatCount } from "./format.js";
import { renderIcon } from "./icons.js";

/** @import { Artifact, Part } from "../types.js" */

/** Layout stalls on more than about this many characters or parts. */
const MAX_TEXT_LENGTH = 100_000;
const MAX_PARTS = 200;

const IMAGE_MEDIA_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/**
 * @param {string} label
 * @param {string} filename
 * @param {() => BlobPart} getContent
 */
function renderDownloadButton(label, filename, getContent) {
  const saveFile = () => {
    // Prevents XSS: with its declared media type, a blob opened in a tab would run in this origin.
    const url = URL.createObjectURL(new Blob([getContent()], { type: "application/octet-stream" }));
    h("a", { href: url, download: filename }).click();
    setTimeout(() => URL.revokeObjectURL(url), 60_000);
  };
  return h("div", {}, renderButton([renderIcon("download"), label], saveFile, "suggestion"));
}

/**
 * @param {"p" | "pre"} tag
 * @param {string} text
 */
const renderTruncatedText = (tag, text) => [
  h(tag, "text", text.slice(0, MAX_TEXT_LENGTH)),
  text.length > MAX_TEXT_LENGTH &&
    renderDownloadButton(`Save all ${formatCount(text.length)} characters`, "part.txt", () => text),
];

/** @param {Part} part */
function renderPart({ text, raw, url, data, mediaType = "", filename }) {
  if (text !== undefined) return renderTruncatedText("p", text);
  if (url !== undefined) {
    const isHttpUrl = /^https?:\/\//i.test(url);
    return h("p", {}, isHttpUrl ? h("a", { href: url, target: "_blank", rel: "noreferrer" }, url) : url.slice(0, 200));
  }
  if (raw === undefined) {
    const compactJson = JSON.stringify(data ?? null);
    return renderTruncatedText("pre", compactJson.length <= 72 ? compactJson : JSON.stringify(data, null, 2));
  }
  const decodeBytes = () => Uint8Array.from(atob(raw), (character) => character.charCodeAt(0));
  const size = Math.floor(((raw.length - (raw.slice(-2).match(/=/g)?.length ?? 0)) * 3) / 4);
  return [
    IMAGE_MEDIA_TYPES.includes(mediaType) &&
      h("img", { class: "image", src: `data:${mediaType};base64,${raw}`, alt: filename ?? "" }),
    renderDownloadButton(`${filename || mediaType || "File"} (${formatBytes(size)})`, filename || "part", decodeBytes),
  ];
}

/**
 * Concatenates adjacent text parts, such as the chunks of a stream.
 * @param {Part[]} parts
 */
export function renderParts(parts) {
  /** @type {Part[]} */
  const mergedParts = [];
  for (const part of parts) {
    const lastPart = mergedParts.at(-1);
    if (lastPart?.text !== undefined && part.text !== undefined) lastPart.text += part.text;
    else mergedParts.push({ ...part });
  }
  const serializeParts = () => JSON.stringify(parts);
  const downloadButton =
    mergedParts.length > MAX_PARTS &&
    renderDownloadButton(`Save all ${formatCount(parts.length)} parts`, "parts.json", serializeParts);
  return h("div", "stack dense", mergedParts.slice(0, MAX_PARTS).map(renderPart), downloadButton);
}

/** @param {Artifact[]} artifacts */
export const renderArtifacts = (artifacts) => [
  artifacts.slice(0, MAX_PARTS).map(({ name, description, parts }) => {
    const caption = [name, description].filter(Boolean).join(" · ");
    return h("div", "stack dense", caption && h("h3", "muted small", caption), renderParts(parts));
  }),
  artifacts.length > MAX_PARTS &&
    renderDownloadButton(`Save all ${formatCount(artifacts.length)} artifacts`, "artifacts.json", () =>
      JSON.stringify(artifacts),
    ),
];
