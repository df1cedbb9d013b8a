import { encode } from "./names.js";
/** @import {Bytes} from "./types.js" */
/** @typedef {Record<string, Bytes | number | boolean | null | undefined>} Query */

const TIMEOUT_MS = 10_000;
const CHANGE_TIMEOUT_MS = 60_000;
const SILENCE_MS = 40_000; // two heartbeats and more

// Not the document's URL: fetch refuses one that has a password in it.
const base = new URL("api/v1/", location.origin + location.pathname);

/** Has the event "changed" after each attempt at a change, and "logged-out" when a request lacks a valid session. */
export const events = new EventTarget();

export class ApiError extends Error {
  /** The request asked for a change, which may or may not have been made. */
  unknownOutcome = false;

  /** @param {number} status is 0 if Weir did not answer. @param {string} message @param {string} code */
  constructor(status, message, code = "") {
    super(message);
    this.status = status;
    this.code = code;
  }
}

const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Returns the value without which the session cookie does not count. Other ports of this host get the cookie, but not this. */
function originKey() {
  try {
    return (localStorage.weirOriginKey ??= randomKey());
  } catch {
    return "1"; // the browser blocks storage
  }
}

/** @param {string} path @param {Query} query @param {RequestInit} init */
async function request(path, query, init) {
  if (/\/\.\.?(\/|$)/.test(path)) throw new ApiError(400, "a browser cannot ask for the name “.” or “..”");
  const url = new URL(path, base);
  url.search = Object.entries(query)
    .flatMap(([key, value]) => (value == null ? [] : `${key}=${encode(typeof value === "object" ? value : String(value))}`))
    .join("&");
  const headers = { "X-Weir-Console": originKey(), ...init.headers };
  const response = await fetch(url, { cache: "no-store", ...init, headers }).catch(unanswered);
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  if (response.status === 401 && path !== "session") events.dispatchEvent(new Event("logged-out"));
  throw new ApiError(response.status, body?.error?.message ?? `the answer was HTTP ${response.status}`, body?.error?.code);
}

/** @returns {never} */
function unanswered() {
  throw new ApiError(0, "Weir did not answer");
}

/**
 * @param {AbortSignal} signal @param {string} path @param {Query} query
 * @returns {Promise<any>}
 */
export async function get(signal, path, query = {}) {
  const response = await request(path, query, { signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]) });
  return response.json().catch(unanswered);
}

/**
 * Asks for a change. It takes no signal, because a change that is abandoned may still be made.
 * If the answer is lost, the browser may send the request again. Weir knows it by its key, and repeats only the answer.
 * @param {"POST" | "PUT" | "PATCH" | "DELETE"} method @param {string} path @param {Record<string, unknown>} body
 * @returns {Promise<any>}
 */
export async function send(method, path, body = {}) {
  const signal = AbortSignal.timeout(CHANGE_TIMEOUT_MS);
  const headers = { "Content-Type": "application/json", ...(!body.dry_run && { "X-Weir-Change": randomKey() }) };
  try {
    const response = await request(path, {}, { method, signal, headers, body: JSON.stringify(body) });
    return await response.json().catch(unanswered);
  } catch (error) {
    if (error instanceof ApiError && !body.dry_run) {
      error.unknownOutcome = [0, 500, 502, 504].includes(error.status) || error.code === "leader_lost";
    }
    throw error;
  } finally {
    if (!body.dry_run) events.dispatchEvent(new Event("changed"));
  }
}

/**
 * Yields the lines of an answer that does not end, without the heartbeats. It returns if those stop.
 * @param {AbortSignal} signal @param {string} path @param {Query} query
 */
export async function* lines(signal, path, query) {
  const { body } = await request(path, query, { signal });
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let partial = ""; ; ) {
    const watchdog = setTimeout(() => reader.cancel().catch(() => {}), SILENCE_MS);
    const { value } = await reader.read().catch(unanswered).finally(() => clearTimeout(watchdog));
    if (value === undefined) return;
    const parts = value.split("\n");
    parts[0] = partial + parts[0];
    partial = parts.pop() ?? "";
    yield parts.filter(Boolean);
  }
}
