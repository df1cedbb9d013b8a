import { ApiError, events } from "./api.js";
import { byId, update } from "./dom.js";
import { notice } from "./parts.js";
import { message } from "./text.js";

const INTERVAL_MS = 1000;
const HOLD_MS = 10_000;

/** @type {Record<number, string>} */
const titles = { 0: "Disconnected:", 401: "Not logged in:", 403: "Not allowed:", 404: "Not found:", 503: "Unavailable:" };

/** @param {unknown} error */
export function failure(error) {
  if (!(error instanceof ApiError)) {
    console.error(error);
    return notice("bad", "The console failed:", message(String(error)));
  }
  if (error.unknownOutcome) {
    return notice("warn", "The outcome is unknown:", message(error.message), ". The change may have been made. Check before you try again.");
  }
  return notice(error.status === 404 ? "warn" : "bad", titles[error.status] ?? "Failed:", message(error.message));
}

/** @param {unknown} error @param {number[]} statuses */
export const hasStatus = (error, ...statuses) => error instanceof ApiError && statuses.includes(error.status);

// A refresh can move a link or button. So none starts while the mouse is on one, until it has rested for HOLD_MS.
let heldUntil = 0;
addEventListener("pointermove", ({ target, pointerType }) => {
  const aiming = pointerType === "mouse" && target instanceof Element && target.closest("main :is(a, button)");
  heldUntil = aiming ? performance.now() + HOLD_MS : 0;
});
for (const type of ["click", "keydown"]) addEventListener(type, () => (heldUntil = 0));

/** Resolves after ms, or as soon as the user has changed something. @param {number} ms */
function rest(ms) {
  return new Promise((resolve) => {
    const wake = () => resolve(events.removeEventListener("changed", wake));
    events.addEventListener("changed", wake);
    setTimeout(wake, ms);
  });
}

/**
 * Calls load at intervals while the page is in view, one call at a time, and shows its failures in slot.
 * It stops when signal aborts, when load returns "done", and at a refusal, which asking again would not change.
 * @param {AbortSignal} signal @param {Element} slot @param {() => Promise<"done" | void>} load
 */
export async function poll(signal, slot, load, intervalMs = INTERVAL_MS) {
  while (!signal.aborted) {
    const started = performance.now();
    try {
      const outcome = await load();
      byId("offline").hidden = true;
      if (outcome === "done") return;
    } catch (error) {
      if (signal.aborted) return;
      const offline = hasStatus(error, 0, 502, 504);
      byId("offline").hidden = !offline;
      if (!offline) update(slot, failure(error));
      if (hasStatus(error, 400, 401, 403)) return;
    }
    // A broker that is slow to answer is asked less often.
    const took = performance.now() - started;
    await rest(Math.max(intervalMs - took, Math.min(3 * took, 5 * INTERVAL_MS)));
    while (performance.now() < heldUntil) await rest(INTERVAL_MS / 4);
    await new Promise(requestAnimationFrame); // none comes while the page is hidden
  }
}

/**
 * Returns a function that gives a new signal at each call, and aborts the one before.
 * @param {AbortSignal} parent aborts them all
 */
export function latest(parent) {
  let current = new AbortController();
  return () => {
    current.abort();
    current = new AbortController();
    return AbortSignal.any([parent, current.signal]);
  };
}
