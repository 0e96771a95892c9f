import { captureResult, delay, encode, toHex } from "./support.js";

const fetchJson = async (...parameters) => (await fetch(...parameters)).json();

export async function fetchConcurrently(server) {
  const responses = await Promise.all([1, 2, 3].map(() => fetch(`${server}/barrier?name=three&count=3`)));
  return Promise.all(responses.map((response) => response.text()));
}

/** More than the host lets a turn have open. */
export async function fetchManyWithoutReading(server) {
  const responses = await Promise.all(Array.from({ length: 200 }, () => fetch(`${server}/echo`)));
  return responses.filter((response) => response.ok).length;
}

export async function fetchUploads(server) {
  const bodies = [
    "é",
    encode("bytes"),
    new URLSearchParams({ a: "b c" }),
    new Blob(["blob"], { type: "text/csv" }),
    ReadableStream.from([encode("str"), encode("eam")]),
  ];
  const echoes = bodies.map((body) =>
    fetchJson(new Request(`${server}/echo`, { method: "put", body, duplex: "half" })),
  );
  const form = new FormData();
  form.append("é", "one");
  form.append("file", new File([Uint8Array.of(0, 255, 13, 10)], 'a "b".bin', { type: "image/png" }));
  const mirrored = await (await fetch(`${server}/mirror`, { method: "POST", body: form })).formData();
  const file = mirrored.get("file");
  return [await Promise.all(echoes), mirrored.get("é"), file.name, file.type, toHex(await file.arrayBuffer())];
}

export async function fetchRedirects(server) {
  const follow = async (status, to, redirect) => {
    const init = { method: "POST", body: "sent", headers: { authorization: "secret" }, redirect };
    const response = await fetch(`${server}/redirect?status=${status}&to=${to}`, init);
    return [response.status, response.redirected, new URL(response.url).pathname, await response.text()];
  };
  return [
    await follow(302, "/echo"),
    await follow(303, "echo"),
    await follow(307, "/echo"),
    await follow(308, "OTHER/echo"),
    await follow(302, "/echo", "manual"),
    await captureResult(() => follow(302, "/echo", "error")),
    await captureResult(() => fetch(`${server}/loop`)),
  ];
}

export async function fetchAborts(server) {
  const controller = new AbortController();
  const reader = (await fetch(`${server}/gated?name=${Math.random()}`, { signal: controller.signal })).body.getReader();
  const first = new TextDecoder().decode((await reader.read()).value);
  setTimeout(() => controller.abort(), 1);
  return [
    first,
    await captureResult(() => reader.read()),
    await captureResult(() => fetch(`${server}/hang`, { signal: AbortSignal.timeout(5) })),
    await captureResult(() => fetch(`${server}/hang`, { signal: AbortSignal.abort("early") })),
  ];
}

export async function readResponses(server) {
  const empty = await fetch(`${server}/empty`);
  const response = await fetch(`${server}/echo`);
  const copy = response.clone();
  return [
    [empty.status, empty.body, empty.headers.getSetCookie()],
    [await response.text(), response.bodyUsed, await captureResult(() => response.text()), await copy.json(), copy.url],
    [
      ...new Headers([
        ["B", " 1 "],
        ["a", "2"],
        ["b", "3"],
      ]),
    ],
    [...Response.json({}).headers],
    await (await fetch("data:text/plain;base64,w6k=")).text(),
    await captureResult(() => fetch("not a URL")),
  ];
}

export async function abortSignals() {
  const controller = new AbortController();
  const any = AbortSignal.any([new AbortController().signal, controller.signal]);
  const events = [any.aborted];
  any.onabort = (event) => events.push(event.type);
  controller.signal.addEventListener("abort", () => events.push(any.aborted), { once: true });
  controller.abort();
  const target = new EventTarget();
  target.addEventListener("ping", (event) => events.push(event.detail));
  target.dispatchEvent(new CustomEvent("ping", { detail: 7 }));
  await delay(0);
  return [events, any.reason.name, any.reason instanceof Error, any.reason instanceof DOMException];
}

export function encodeIntoBuffer() {
  return [0, 2, 3, 6, 7, 9].map((length) => new TextEncoder().encodeInto("aé🐇", new Uint8Array(length)));
}

export function parseUrls() {
  const url = new URL("../b c?x=1#h", "https://user@Bücher.example:443/a/d/");
  url.searchParams.append("y", "é&");
  return [
    url.href,
    url.origin,
    JSON.stringify(url),
    url.searchParams.size,
    URL.canParse("no"),
    URL.parse("no"),
    String(new URLSearchParams({ a: "1" })),
  ];
}

export async function cloneValues() {
  const original = {
    date: new Date(5),
    map: new Map([[1, new Set([2])]]),
    bytes: Uint8Array.of(1),
    error: new RangeError("r"),
  };
  original.self = original;
  const copy = structuredClone(original);
  return [
    copy.self === copy,
    copy.map !== original.map,
    copy.date,
    [...copy.map.get(1)],
    [...copy.bytes],
    String(copy.error),
    await captureResult(() => structuredClone(() => {})),
  ];
}

export async function hashAndSign() {
  const digests = ["SHA-1", "SHA-256", "SHA-384", "SHA-512"].map((name) => crypto.subtle.digest(name, encode("abc")));
  const key = await crypto.subtle.importKey("raw", encode("key"), { name: "HMAC", hash: "SHA-256" }, false, [
    "sign",
    "verify",
  ]);
  const signature = await crypto.subtle.sign("HMAC", key, encode("text"));
  const verify = (text) => crypto.subtle.verify("HMAC", key, signature, encode(text));
  return [
    digests[0] instanceof Promise,
    (await Promise.all(digests)).map(toHex),
    toHex(signature),
    await verify("text"),
    await verify("other"),
  ];
}
