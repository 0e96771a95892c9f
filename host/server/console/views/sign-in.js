import { session } from "../api.js";
import { renderBrand } from "../shell.js";
import { renderField } from "../ui/components.js";
import { renderActionForm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";

/** @param {() => Promise<void>} onSignedIn */
export function renderSignInView(onSignedIn) {
  const tokenInput = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const hint = [
    "Unless ",
    h("code", {}, "server.admin_token"),
    " is set, it is in the file ",
    h("code", {}, "admin-token"),
  ];
  const content = [
    renderBrand(),
    h("h1", {}, "Sign in to the console"),
    h(
      "div",
      "stack dense",
      renderField("Admin token", tokenInput),
      h("p", "muted small", hint, " of the host's data directory."),
    ),
  ];
  const form = renderActionForm(content, "Sign in", () => session.open(tokenInput.value.trim()).then(onSignedIn));
  form.classList.add("card");
  return h("div", { class: "sign-in", role: "main" }, form);
}
