/** A surface in A2UI 0.8, from the components of its standard catalog. */

import type { Part } from "warren";

export const EXTENSION = "https://a2ui.org/a2a-extension/a2ui/v0.8";
export const MEDIA_TYPE = "application/json+a2ui";

export interface Line {
  text: string;
  /** Makes the line a button. The client sends this back as a `userAction`. */
  action?: { name: string; context: Record<string, string> };
}

/** A column with `heading` and one row for each of `lines`. */
export function buildSurface(surfaceId: string, heading: string, lines: Line[]): Part[] {
  const buildText = (id: string, literalString: string, usageHint = "body") => ({
    id,
    component: { Text: { text: { literalString }, usageHint } },
  });
  const rows = lines.flatMap(({ text: label, action }, index): object[] => {
    const id = `line-${index}`;
    if (!action) return [buildText(id, label)];
    const context = Object.entries(action.context).map(([key, literalString]) => ({ key, value: { literalString } }));
    const button = { child: `${id}-label`, action: { name: action.name, context } };
    return [{ id, component: { Button: button } }, buildText(button.child, label)];
  });
  const explicitList = ["heading", ...lines.map((_, index) => `line-${index}`)];
  const root = { id: "root", component: { Column: { children: { explicitList } } } };
  const messages = [
    { surfaceUpdate: { surfaceId, components: [root, buildText("heading", heading, "h2"), ...rows] } },
    { beginRendering: { surfaceId, root: root.id } },
  ];
  // The extension names the type in metadata, since a data part of A2A 0.3 has no media type.
  return messages.map((data) => ({ data, mediaType: MEDIA_TYPE, metadata: { mimeType: MEDIA_TYPE } }));
}
