// Pages through a stream, newest first.
import { el, update } from "./dom.js";
import { entryTable, positionInput } from "./entry.js";
import { position } from "./format.js";
import { button, card, empty, notice, stack } from "./parts.js";
import { latest, poll } from "./poll.js";
import { adjacent } from "./range.js";
/** @import {Query} from "./api.js" */
/** @import {Child} from "./dom.js" */
/** @import {Range} from "./range.js" */
/** @import {Entry, Page} from "./types.js" */
/** @typedef {Range & {top?: string, below?: string, note?: Child}} Slice The newest has no top, and the oldest nothing below. */

const PAGE = 25;

/**
 * @param {Page} page
 * @param {object} options
 * @param {(signal: AbortSignal, query: Query) => Promise<Range>} options.read
 * @param {(entry: Entry) => HTMLElement} options.row
 * @param {string[]} [options.titles] of the row's further columns
 * @param {(slice: Slice) => void} [options.watch] keeps the page up to date, and is called after each drawing. Without it
 *   a page stands still.
 */
export function browser({ signal, query }, { read, row, titles = [], watch }) {
  const fresh = latest(signal);
  const [problem, notes, body] = [stack(), stack(), el("tbody")];
  const table = entryTable(body, ...titles);
  /** @type {Map<string, HTMLElement>} */
  let rows = new Map();
  /** @type {Slice | undefined} */
  let shown;

  /** A row that stays is not touched, so it keeps its focus and what was expanded. @param {Slice} slice */
  function draw({ entries, stream, top, below, note }) {
    const before = rows;
    rows = new Map(entries.map((entry) => [`${stream.number}/${entry.id}`, before.get(`${stream.number}/${entry.id}`) ?? row(entry)]));
    for (const [key, old] of before) if (!rows.has(key)) old.remove();
    Array.from(rows.values()).forEach((wanted, i) => body.children[i] === wanted || body.insertBefore(wanted, body.children[i] ?? null));
    table.hidden = entries.length === 0;
    update(problem);
    update(notes, entries.length > 0 ? note : empty(top ? "No entries at or before this ID." : "This stream has no entries."));
    older.disabled = !below;
    newer.disabled = !top;
    const hash = location.hash.split("?")[0] + (top ? `?at=${encodeURIComponent(top)}` : "");
    if (hash !== location.hash) history.replaceState(history.state, "", hash);
  }

  /** @param {(signal: AbortSignal) => Promise<Slice>} load */
  function show(load) {
    const current = fresh();
    poll(current, problem, async () => {
      const slice = await load(current);
      if (current.aborted) return "done";
      draw((shown = slice));
      watch?.(slice);
      return watch ? undefined : "done";
    });
  }

  /** @param {string} [end] @returns {(signal: AbortSignal) => Promise<Slice>} */
  const downFrom = (end) => async (current) => {
    const range = await read(current, { end, count: PAGE, reverse: true });
    return { ...range, top: end && (range.entries[0]?.id ?? end), below: range.next };
  };

  /** @param {string} [start] @returns {(signal: AbortSignal) => Promise<Slice>} */
  const upFrom = (start) => async (current) => {
    const range = await read(current, { start, count: PAGE });
    const [oldest, entries] = [range.entries[0], Array.from(range.entries).reverse()];
    if (!oldest) return { ...(await downFrom()(current)), note: notice("info", "Nothing later:", "these are the newest entries.") };
    return { ...range, entries, top: range.next && entries[0].id, below: range.total < range.stream.length ? adjacent(oldest.id, -1n) : undefined };
  };

  /** An ID goes at the top of the page. From a time, the page has what came next. @param {string} typed */
  function goTo(typed) {
    const place = position(typed) ?? typed; // Weir says what is wrong with it
    if (place === "end") return show(downFrom());
    const isID = /^\d+(-\d+)?$/.test(place);
    show(async (current) => {
      const slice = await (isID ? downFrom : upFrom)(place)(current);
      if (!isID) return { note: notice("info", `From ${typed}:`, "the first entry is at the bottom."), ...slice };
      const missing = place.includes("-") && slice.entries[0]?.id !== place;
      return { ...slice, note: missing && notice("warn", "No such entry:", `${place} is not in the stream. These come before it.`) };
    });
  }

  const newer = button("Newer", () => show(upFrom(shown?.top && adjacent(shown.top, 1n))));
  const older = button("Older", () => show(downFrom(shown?.below)));
  const input = positionInput({ name: "at", "aria-label": "Go to ID, time or age", placeholder: "Go to ID, time or age", required: true });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    goTo(input.value.trim());
  };
  const controls = [
    el("form", { onsubmit }, input, el("button", {}, "Go")),
    button("Newest", () => show(downFrom())), newer, older, button("Oldest", () => show(upFrom())),
  ];
  table.hidden = true;
  goTo(query.get("at") ?? "end");
  return { element: card("Newest first", controls, problem, notes, table), newest: () => show(downFrom()) };
}
