import "../web/url.ts";

export const { URL, URLSearchParams } = globalThis;
export default { URL, URLSearchParams };
