// Hash routes: `#/VIEW/ID?tenant=NAME&FILTER=VALUE`.

/** @typedef {Record<string, string | number | null | undefined>} Query */

/**
 * Omits parameters with an empty value.
 * @param {Query} query
 */
export function buildQueryString(query) {
  const entries = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return entries.length ? `?${new URLSearchParams(entries)}` : "";
}

export function getCurrentRoute() {
  const [path = "", search] = location.hash.slice(2).split("?");
  const [view, id = ""] = path.split("/");
  return { view: view || "agents", id, query: Object.fromEntries(new URLSearchParams(search)) };
}

/**
 * Builds a link to `path` that keeps the current tenant, unless `query.tenant` is set.
 * @param {string} path
 * @param {Query} query
 */
export const buildHref = (path, query = {}) =>
  `#/${path}${buildQueryString({ tenant: getCurrentRoute().query.tenant, ...query })}`;

/**
 * Returns a callback that sets query parameter `name` of the current view and resets pagination.
 * @param {string} name
 * @returns {(value: string) => void}
 */
export const createFilterSetter = (name) => (value) =>
  location.replace(buildHref(getCurrentRoute().view, { ...getCurrentRoute().query, page: null, [name]: value }));
