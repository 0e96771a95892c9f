// Builds elements. A string only ever becomes a text node or an attribute's value, never markup.

/** @typedef {Node | string | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, string | number | boolean | undefined | EventListener>} Attributes */

/**
 * Creates an element. `h` is the conventional hyperscript name.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} [attributes] Class names, or attributes with listeners under their events' names.
 * @param {Children} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  setChildren(element, children);
  return element;
}

/**
 * Replaces an element's content.
 * @param {Element} element
 * @param {Children} children
 */
export function setChildren(element, ...children) {
  const fragment = document.createDocumentFragment();
  /** @param {Child} child */
  const appendChild = (child) => {
    if (Array.isArray(child)) child.forEach(appendChild);
    else if (child) fragment.append(child);
  };
  appendChild(children);
  element.replaceChildren(fragment);
}

/**
 * Sets styles through the CSSOM, because the Content Security Policy forbids `style` attributes.
 * @param {HTMLElement} element
 * @param {Record<string, string>} properties
 */
export function setStyle(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
  return element;
}

/**
 * Runs `update`, then scrolls `element` to the bottom unless the user had scrolled up.
 * @param {Element} element
 * @param {() => void} update
 */
export function updateWithAutoScroll(element, update) {
  const wasAtBottom = element.scrollHeight - element.scrollTop - element.clientHeight < 40;
  update();
  if (wasAtBottom) element.scrollTop = element.scrollHeight;
}
