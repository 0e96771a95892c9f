export const delay = (milliseconds, value) => new Promise((resolve) => setTimeout(resolve, milliseconds, value));

/** The result of `action`, or the name of its error. */
export const captureResult = (action) => Promise.try(action).catch((error) => `threw ${error?.name ?? error}`);

export const toHex = (buffer) => new Uint8Array(buffer).toHex();
export const encode = (text) => new TextEncoder().encode(text);
