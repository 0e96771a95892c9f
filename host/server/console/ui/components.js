// Reusable UI components.

import { h, setStyle } from "./dom.js";
import { renderIcon } from "./icons.js";

/** @import { Child, Children } from "./dom.js" */
/** @typedef {"success" | "warning" | "danger" | "info" | "neutral"} Variant */

/**
 * @param {Child} title
 * @param {Child} subtitle
 * @param {Children} actions
 */
export const renderPageHeader = (title, subtitle, ...actions) =>
  h(
    "header",
    "page-header",
    h("div", {}, h("h1", "row", title), h("p", {}, subtitle)),
    h("div", "row filters", actions),
  );

/**
 * @param {string} title
 * @param {Child} body
 * @param {Child} [aside]
 */
export const renderCard = (title, body, aside) =>
  h("section", { class: "card", "aria-label": title }, h("header", {}, h("h2", {}, title), aside), body);

/**
 * @param {Variant} variant
 * @param {string} text
 */
export const renderBadge = (variant, text) => h("span", `badge ${variant}`, text);

/** @param {string[]} texts */
export const renderChips = (texts) =>
  h(
    "div",
    "chips",
    texts.map((text) => h("span", "chip", text)),
  );

/** @param {string} name */
export function renderAvatar(name) {
  const colorIndex = [...name].reduce((sum, character) => sum + character.charCodeAt(0), 0) % 5;
  return setStyle(h("span", { class: "avatar", "aria-hidden": "true" }, name[0]), {
    "--series": `var(--series-${colorIndex})`,
  });
}

/**
 * @param {Child} label
 * @param {() => void} onClick
 */
export const renderButton = (label, onClick, className = "") =>
  h("button", { type: "button", class: `button ${className}`, click: onClick }, label);

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export const renderField = (label, control) => h("label", "field", h("span", {}, label), control);

/**
 * @param {string} label
 * @param {[value: string, text: string][]} options
 * @param {string} selectedValue
 * @param {(value: string) => void} onChange
 */
export function renderSelect(label, options, selectedValue, onChange) {
  const items = options.map(([value, text]) => h("option", { value, selected: value === selectedValue }, text));
  const control = h("select", { "aria-label": label }, items);
  control.addEventListener("change", () => onChange(control.value));
  return renderField(label, control);
}

/**
 * Omits rows without a value.
 * @param {[label: string, value: Child][]} rows
 */
export const renderDescriptionList = (rows) =>
  h(
    "dl",
    "description-list padded",
    rows.map(([label, value]) => value && [h("dt", {}, label), h("dd", {}, value)]),
  );

/** @param {[label: string, value: string][]} metrics */
export const renderStats = (metrics) =>
  h(
    "dl",
    "stats",
    metrics.map(([label, value]) => h("div", "card padded", h("dt", {}, label), h("dd", {}, value))),
  );

/**
 * @template Row
 * @param {Row[]} rows
 * @param {[heading: string, renderCell: (row: Row) => Child, className?: "end" | "wide"][]} columns
 */
export function renderTable(rows, columns) {
  const headings = columns.map(([heading, , className]) => h("th", { scope: "col", class: className }, heading));
  /** @param {Row} row */
  const renderCells = (row) =>
    columns.map(([, renderCell, className]) => h("td", { class: className }, renderCell(row)));
  const body = rows.map((row) => h("tr", {}, renderCells(row)));
  return h("div", "table", h("table", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, body)));
}

/**
 * @param {Variant} variant
 * @param {Child} title
 * @param {Child} [detail]
 */
export const renderNotice = (variant, title, detail) =>
  h(
    "div",
    { class: `notice ${variant}`, role: variant === "danger" ? "alert" : undefined },
    renderIcon("alert"),
    h("div", {}, h("strong", {}, title), detail && h("p", {}, detail)),
  );

/**
 * @param {import("./icons.js").IconName} name
 * @param {string} title
 * @param {Child} hint
 * @param {Children} actions
 */
export const renderEmptyState = (name, title, hint, ...actions) =>
  h("div", "empty", renderIcon(name), h("h3", {}, title), h("p", {}, hint), h("div", "row", actions));

/** @param {string} text */
export const renderPlaceholder = (text) => h("p", "padded muted", text);

export const renderSkeleton = () =>
  h("div", { class: "card skeleton", role: "progressbar", "aria-label": "Loading" }, h("i"), h("i"), h("i"), h("i"));
