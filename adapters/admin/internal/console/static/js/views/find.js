// The search. It scans in short requests, because a browser has only six connections to a host for all its tabs.
import { ApiError, get, lines } from "../api.js";
import { el, update } from "../dom.js";
import { entryRow, entryTable, positionInput } from "../entry.js";
import { count, entries, plural, position } from "../format.js";
import { streamPath } from "../names.js";
import { bar, button, card, entryLink, link, muted, notice, stack } from "../parts.js";
import { failure, poll } from "../poll.js";
import { adjacent } from "../range.js";
import { name } from "../text.js";
import { streamHeading } from "./stream.js";
/** @import {Query} from "../api.js" */
/** @import {Bytes, Page} from "../types.js" */

const RESULTS = 50; // for each press of a button
const MAX_CHARACTERS = 16 << 20; // of those
const SLICE = "500ms";

/** @param {Page} page @param {Bytes} stream */
export function find({ root, signal, query }, stream) {
  const [problem, results] = [stack(), stack()];
  const path = `${streamPath(stream)}/find`;
  const field = (/** @type {string} */ key) => ({ name: key, value: query.get(key) ?? "" });
  const form = el("form", { class: "card search", role: "search", onsubmit },
    el("label", {}, "FIELD=VALUE, or any text", el("input", { ...field("q"), required: true, autocapitalize: "none", dir: "auto" })),
    el("label", {}, "Since", positionInput({ ...field("since"), placeholder: "ID, time or 5m" })),
    el("label", {}, "Until", positionInput({ ...field("until"), placeholder: "now" })),
    el("button", { class: "primary" }, "Find"));

  /** The query goes in the URL, so Back and a reload repeat the search. @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    const filled = Array.from(new FormData(form), ([key, value]) => [key, String(value)]).filter(([, value]) => value);
    const hash = `#/${path}?${new URLSearchParams(filled)}`;
    if (hash === location.hash) dispatchEvent(new HashChangeEvent("hashchange"));
    else location.hash = hash;
  }

  function start(/** @type {string} */ text) {
    const [, key, value] = (!query.has("text") && text.match(/^([^=]+)=(.*)$/s)) || [];
    const place = (/** @type {string} */ key) => position(query.get(key) ?? "", key === "until") ?? (query.get(key) || undefined);
    const title = key ? ["Where ", name(key), " is exactly ", name(value)] : ["With ", name(text), " in a name or value, in any case"];
    const asText = key && link(`${path}?${query}&text`, "Search for it as text");
    const sought = key ? { field: key, value } : { text };
    results.append(card(el("span", {}, ...title), [asText], ...search(signal, stream, sought, place("since"), place("until"))));
  }

  root.append(...streamHeading(stream, "Find"), problem, results);
  poll(signal, problem, async () => {
    const { rights } = await get(signal, streamPath(stream));
    const allowed = rights.includes("read");
    update(problem, !allowed && notice("bad", "Not allowed:", "searching needs the right to read this stream."));
    if (!allowed) return "done";
    results.append(form);
    const text = query.get("q");
    if (text) start(text);
    else form.querySelector("input")?.focus();
    return "done";
  });
}

/**
 * Starts a search, and returns the elements that show it.
 * @param {AbortSignal} signal @param {Bytes} stream @param {Query} sought @param {string} [since] @param {string} [until]
 */
function search(signal, stream, sought, since, until) {
  const [state, problem, body] = [el("div", { class: "search-state" }), stack(), el("tbody")];
  const [table, more] = [entryTable(body), el("div")];
  let [total, left, found] = [0, 0, 0]; // the entries to search, those not yet searched, and the matches
  const matches = () => plural(found, "match", "matches");

  async function proceed() {
    const cancel = new AbortController();
    const current = AbortSignal.any([signal, cancel.signal]);
    const wanted = found + RESULTS;
    let [characters, finished] = [0, false];
    const working = () => update(state, bar(muted(`Searched ${count(total - left)} of ${entries(total)}: ${matches()} so far`),
      el("progress", { max: String(total || 1), value: String(total - left), "aria-label": "Progress" }), button("Cancel", () => cancel.abort())));

    /** Reports whether the line ends its request. @param {string} line */
    function take(line) {
      const item = JSON.parse(line);
      if (item.error) throw new ApiError(500, item.error.message);
      if (item.id) {
        const row = body.appendChild(entryRow(item));
        row.querySelector(".id")?.replaceWith(entryLink(stream, item.id));
        [table.hidden, since] = [false, adjacent(item.id, 1n)];
        found++;
        if ((characters += line.length) > MAX_CHARACTERS) cancel.abort();
      } else if (item.progress) {
        left = item.progress.total - item.progress.scanned;
        total = Math.max(total, item.progress.total);
        working();
      } else if (item.done) {
        [finished, since] = [!item.done.next, item.done.next];
      }
      return Boolean(item.done);
    }

    update(problem);
    update(more);
    working();
    try {
      while (!finished && found < wanted) {
        let ended = false;
        for await (const batch of lines(current, `${streamPath(stream)}/find`, { ...sought, since, until, count: wanted - found, for: SLICE })) {
          for (const line of batch) ended = take(line);
        }
        if (!ended) throw new ApiError(0, "Weir did not finish its answer");
      }
    } catch (error) {
      if (!current.aborted) update(problem, failure(error));
    }
    const full = found >= wanted || characters > MAX_CHARACTERS;
    const outcome = finished ? `${found ? matches() : "No match"} in ${entries(total)}` : full ? `The first ${matches()}` : `Stopped with ${matches()}`;
    update(state, bar(el("span", { role: "status" }, outcome, found > 1 && ", oldest first", "."), !finished && !full && button("Continue", proceed)));
    update(more, !finished && full && bar(el("span"), button("More results", proceed)));
  }

  table.hidden = true;
  proceed();
  return [state, problem, table, more];
}
