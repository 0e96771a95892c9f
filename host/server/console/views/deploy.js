// Plugin deployment and rollback.

import * as api from "../api.js";
import { renderBadge, renderButton, renderField, renderTable } from "../ui/components.js";
import { openConfirmDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { abbreviateDigest, formatBytes, renderRelativeTime } from "../ui/format.js";
import { renderIcon } from "../ui/icons.js";
import { triggerRefresh } from "../ui/polling.js";

const DEPLOYMENT_NOTE = "New tasks use it at once. Running tasks finish on the version they started with.";

/**
 * @param {string} tenant
 * @param {string} [plugin] If omitted, the dialog prompts for a name.
 */
export function renderDeployButton(tenant, plugin) {
  const openDialog = () => {
    const fileInput = h("input", { type: "file", accept: ".wasm", required: true });
    const title = "1 to 64 letters, digits, - and _";
    const nameInput = h("input", { value: plugin, required: true, pattern: String.raw`\s*[\w\-]{1,64}\s*`, title });
    fileInput.addEventListener("change", () => {
      nameInput.value ||= fileInput.files?.[0]?.name.replace(/\.wasm$/i, "") ?? "";
    });
    const content = [
      h("p", "muted", DEPLOYMENT_NOTE),
      renderField("WebAssembly component", fileInput),
      !plugin && renderField("Name", nameInput),
    ];
    openConfirmDialog(plugin ? `Deploy a version of ${plugin}` : `Deploy to ${tenant}`, content, "Deploy", async () => {
      const [selectedFile] = fileInput.files ?? [];
      if (!selectedFile) throw new Error("Choose a .wasm file.");
      const { version } = await api.deployPlugin(tenant, nameInput.value.trim(), selectedFile);
      triggerRefresh();
      return `Deployed ${nameInput.value.trim()} at ${abbreviateDigest(version)}`;
    });
  };
  return renderButton([renderIcon("upload"), plugin ? "Deploy a version" : "Deploy a plugin"], openDialog, "primary");
}

/**
 * @param {string} tenant
 * @param {string} plugin
 * @param {string} version
 */
function renderRollbackButton(tenant, plugin, version) {
  const title = `Roll back ${plugin} to ${abbreviateDigest(version)}`;
  const rollBack = async () => {
    await api.rollBackPlugin(tenant, plugin, version);
    triggerRefresh();
    return `Rolled back ${plugin} to ${abbreviateDigest(version)}`;
  };
  const control = renderButton(
    "Roll back",
    () => openConfirmDialog(title, h("p", "muted", DEPLOYMENT_NOTE), "Roll back", rollBack),
    "compact",
  );
  control.ariaLabel = title;
  return control;
}

/**
 * @param {string} tenant
 * @param {string} plugin
 * @param {import("../types.js").DeploymentHistory} history
 */
export function renderVersionTable(tenant, plugin, { version: currentVersion, deployments }) {
  /** @param {import("../types.js").Deployment} deployment */
  const renderStatusCell = (deployment) => {
    const { version, size } = deployment;
    if (deployment === deployments[0]) return renderBadge("success", "Serving");
    return (
      version !== null && size !== null && version !== currentVersion && renderRollbackButton(tenant, plugin, version)
    );
  };
  /** @param {import("../types.js").Deployment} deployment */
  const renderVersionCell = ({ version, cardVersion }) => [
    version ? h("code", { title: version }, abbreviateDigest(version)) : "Removed",
    cardVersion && h("p", "muted small text", cardVersion),
  ];
  return renderTable(deployments, [
    ["Version", renderVersionCell],
    ["Size", ({ size }) => size !== null && formatBytes(size)],
    ["From", ({ source }) => (source === "folder" ? "Folder" : "Admin API")],
    ["Deployed", ({ at }) => h("span", "muted", renderRelativeTime(at))],
    ["Status", renderStatusCell, "end"],
  ]);
}
