// Formatting of numbers, times and IDs.

import { h } from "./dom.js";

const SIGNIFICANT_DIGITS_FORMAT = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const COMPACT_FORMAT = new Intl.NumberFormat(undefined, { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} value */
export const formatCount = (value) => (value < 10_000 ? value.toLocaleString() : COMPACT_FORMAT.format(value));

/**
 * @param {number} value
 * @param {string} noun
 */
export const formatQuantity = (value, noun) => `${formatCount(value)} ${noun}${value === 1 ? "" : "s"}`;

/**
 * @param {number} value
 * @param {[size: number, name: string][]} units Smallest first.
 */
function formatWithUnit(value, units) {
  const [size, name] = units.reduce((selectedUnit, unit) => (value >= unit[0] ? unit : selectedUnit));
  return `${SIGNIFICANT_DIGITS_FORMAT.format(value / size)} ${name}`;
}

/** @param {number} value */
export const formatBytes = (value) =>
  formatWithUnit(
    value,
    ["B", "KiB", "MiB", "GiB", "TiB"].map((name, power) => [1024 ** power, name]),
  );

/** @param {number} milliseconds */
export const formatDuration = (milliseconds) =>
  formatWithUnit(milliseconds, [
    [1, "ms"],
    [1000, "s"],
    [60_000, "min"],
    [3_600_000, "h"],
    [86_400_000, "d"],
  ]);

/**
 * @param {string} startTime
 * @param {string} endTime
 */
export const formatElapsed = (startTime, endTime) =>
  formatDuration(Math.max(0, Date.parse(endTime) - Date.parse(startTime)));

/** @param {string} timestamp */
export const formatTime = (timestamp) => new Date(timestamp).toLocaleTimeString(undefined, { hourCycle: "h23" });

/** @param {string} timestamp */
function formatRelativeTime(timestamp) {
  const seconds = (Date.now() - Date.parse(timestamp)) / 1000;
  if (seconds < 60) return "just now";
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 86_400) return `${Math.floor(seconds / 3600)} h ago`;
  return new Date(timestamp).toLocaleDateString(undefined, { dateStyle: "medium" });
}

/** @param {string} timestamp */
export const renderRelativeTime = (timestamp) =>
  h(
    "time",
    { class: "relative-time", datetime: timestamp, title: new Date(timestamp).toLocaleString() },
    formatRelativeTime(timestamp),
  );

export function refreshRelativeTimes() {
  for (const time of document.querySelectorAll("time.relative-time")) {
    time.textContent = formatRelativeTime(time.getAttribute("datetime") ?? "");
  }
}

/** @param {string} digest */
export const abbreviateDigest = (digest) => digest.slice(0, 12);

/**
 * Task IDs have a timestamp prefix, so the suffix distinguishes them.
 * @param {string} id
 */
export const abbreviateId = (id) => id.slice(-8);

/** @param {unknown} error */
export const getErrorMessage = (error) => (error instanceof Error ? error.message : String(error));
