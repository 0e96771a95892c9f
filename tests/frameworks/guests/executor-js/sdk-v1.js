// The shapes of @a2a-js/sdk 1.x.

import { Part, TaskState } from "@a2a-js/sdk";
import { AgentEvent } from "@a2a-js/sdk/server";

export const cardAddress = { supportedInterfaces: [] };

export const createEvent = (kind, data) => AgentEvent[kind](data);
export const createPart = (kind, value) => Part.fromJSON({ [kind]: value });
// Through the SDK's own codec, which accepts only well-formed parts.
export const copyPart = (part) => Part.fromJSON(Part.toJSON(part));
export const getPartText = (part) => Part.toJSON(part).text ?? "";
export const parseState = (name) => TaskState[`TASK_STATE_${name.toUpperCase().replace("-", "_")}`];
export const getStateName = (state) => TaskState[state].replace("TASK_STATE_", "").toLowerCase().replace("_", "-");
