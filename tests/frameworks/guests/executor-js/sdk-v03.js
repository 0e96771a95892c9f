// The shapes of @a2a-js/sdk 0.3, whose events and parts are plain A2A 0.3 JSON.

export const cardAddress = { url: "http://localhost", protocolVersion: "0.3.0" };

export const createEvent = (kind, data) => ({ ...data, kind: kind.replace("Update", "-update") });
export const createPart = (kind, value) => ({ kind, [kind]: value });
export const copyPart = (part) => JSON.parse(JSON.stringify(part));
export const getPartText = (part) => part.text ?? "";
export const parseState = (name) => name;
export const getStateName = (state) => state;
