// The application shell: tenant selector, navigation, theme toggle and sign-out.

import { session } from "./api.js";
import { buildHref, getCurrentRoute } from "./router.js";
import { renderSelect } from "./ui/components.js";
import { h, setChildren } from "./ui/dom.js";
import { renderIcon } from "./ui/icons.js";
import { updatePreservingFocus } from "./ui/polling.js";

const THEME_STORAGE_KEY = "warren.theme";

const SECTIONS = /** @type {const} */ ([
  ["agents", "Agents"],
  ["playground", "Playground"],
  ["tasks", "Tasks"],
  ["logs", "Logs"],
  ["usage", "Usage"],
]);

export function restoreTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_STORAGE_KEY) ?? "";
}

/** Switching back to the system theme clears the override. */
function switchTheme() {
  const oppositeTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  localStorage.setItem(
    THEME_STORAGE_KEY,
    localStorage.getItem(THEME_STORAGE_KEY) === oppositeTheme ? "" : oppositeTheme,
  );
  restoreTheme();
}

export const renderBrand = () =>
  h("div", "brand", h("img", { src: "console/icon.svg", alt: "", width: 26, height: 26 }), "Warren");

export function createShell() {
  const main = h("main", { class: "stack", tabindex: -1 });
  const sidebar = h("aside", "sidebar", renderBrand());
  const skipButton = h(
    "button",
    { type: "button", class: "button skip-link", click: () => main.focus() },
    "Skip to content",
  );
  /** @type {(name: import("./ui/icons.js").IconName, label: string, onClick: () => void) => HTMLElement} */
  const renderNavButton = (name, label, onClick) =>
    h(
      "button",
      { type: "button", class: "nav-item", title: label, click: onClick },
      renderIcon(name),
      h("span", {}, label),
    );
  const footer = h(
    "footer",
    {},
    renderNavButton("theme", "Switch theme", switchTheme),
    renderNavButton("signOut", "Sign out", session.end),
  );

  /**
   * @param {import("./types.js").Overview} overview
   * @param {string} tenant
   * @param {string} view
   */
  function updateSidebar({ role, tenants }, tenant, view) {
    const links = SECTIONS.filter(([name]) => role === "operator" || name === "agents").map(([name, label]) =>
      h(
        "a",
        { class: "nav-item", href: buildHref(name), "aria-current": name === view && "page" },
        renderIcon(name),
        label,
      ),
    );
    const tenantSelect = renderSelect(
      "Tenant",
      tenants.map(({ name }) => [name, name]),
      tenant,
      (name) => location.assign(buildHref(getCurrentRoute().view, { tenant: name })),
    );
    updatePreservingFocus(sidebar, () =>
      setChildren(sidebar, renderBrand(), tenantSelect, h("nav", { "aria-label": "Views" }, links), footer),
    );
  }

  return { element: h("div", "shell", skipButton, sidebar, main), main, updateSidebar };
}
