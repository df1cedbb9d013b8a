// A table that sorts, filters and turns pages. Its place is kept in the URL, so Back and a reload return to it.
import { el, update } from "./dom.js";
import { count } from "./format.js";
import { textOf } from "./names.js";
import { bar, button, card, muted, stack, table } from "./parts.js";
import { latest, poll } from "./poll.js";
/** @import {Child} from "./dom.js" */
/** @import {Bytes, Page} from "./types.js" */

const TYPING_MS = 150;
const collator = new Intl.Collator("en", { numeric: true, sensitivity: "accent" });

/**
 * @template T
 * @typedef {object} Column
 * @property {string} title A leading # marks numbers, which sort largest first.
 * @property {(item: T) => Child} cell
 * @property {string} [sort] its name in the URL and the API, if it sorts
 * @property {(item: T) => number | Bytes} [value] is what a list without load sorts by. The filter looks at those that are text.
 */

/**
 * @template T
 * @typedef {object} Options
 * @property {Child} title
 * @property {string} noun names the items. The URL's keys start with it.
 * @property {Column<T>[]} columns
 * @property {string} none is said of an empty list
 * @property {string} [sort] the column that sorts at first, if not the first
 * @property {number} [limit] rows in a page
 * @property {Child[]} [controls]
 * @property {(signal: AbortSignal, slice: Slice) => Promise<{items: T[], total: number}>} [load] polls the broker for a page
 */

/** @typedef {{filter: string, sort: string, desc: boolean, offset: number, limit: number}} Slice */

/** Changes keys of the URL's query without leaving the view. "" removes one. @param {Record<string, string>} changes */
export function setQuery(changes) {
  const [path, query] = (location.hash || "#/").split("?");
  const keys = new URLSearchParams(query);
  for (const [key, value] of Object.entries(changes)) {
    if (value) keys.set(key, value);
    else keys.delete(key);
  }
  history.replaceState(history.state, "", keys.size ? `${path}?${keys}` : path);
}

/** @template T @param {T[]} all @param {Column<T>[]} columns @param {Slice} slice */
function sliceOf(all, columns, { filter, sort, desc, offset, limit }) {
  const matches = (/** @type {number | Bytes | undefined} */ value) =>
    value !== undefined && typeof value !== "number" && textOf(value).toLowerCase().includes(filter.toLowerCase());
  const by = columns.find((column) => column.sort === sort)?.value ?? (() => 0);
  const kept = all.filter((item) => columns.some(({ value }) => matches(value?.(item))));
  kept.sort((first, second) => {
    const [a, b] = desc ? [by(second), by(first)] : [by(first), by(second)];
    return typeof a === "number" || typeof b === "number" ? Number(a) - Number(b) : collator.compare(textOf(a), textOf(b));
  });
  return { items: kept.slice(offset, offset + limit), total: kept.length };
}

/**
 * Without load, the caller gives all the items to show at each refresh.
 * @template T @param {Page} page @param {Options<T>} options
 */
export function list({ signal, query }, { title, noun, columns, none, sort = columns[0].sort, limit = 50, controls = [], load }) {
  const numeric = (/** @type {string | undefined} */ key) => columns.some((column) => column.sort === key && column.title.startsWith("#"));
  const place = { filter: query.get(`${noun}.filter`) ?? "", sort: query.get(`${noun}.sort`) ?? "", page: query.get(`${noun}.page`) ?? "" };
  const fresh = latest(signal);
  const body = stack();
  /** @type {T[] | undefined} */
  let all;

  /** @returns {Slice} */
  function slice() {
    const chosen = columns.find((column) => column.sort === place.sort.replace(/^-/, ""))?.sort;
    const desc = chosen ? place.sort.startsWith("-") : numeric(sort);
    return { filter: place.filter, sort: chosen ?? sort ?? "", desc, offset: Math.max(0, (parseInt(place.page, 10) || 1) - 1) * limit, limit };
  }

  /** @param {Partial<typeof place>} changes */
  function go(changes) {
    Object.assign(place, { page: "" }, changes);
    setQuery(Object.fromEntries(Object.entries(place).map(([key, value]) => [`${noun}.${key}`, value])));
    refresh();
  }

  function refresh() {
    const current = fresh();
    if (load) poll(current, body, async () => draw(await load(current, slice())));
    else if (all) draw(sliceOf(all, columns, slice()));
  }

  /** @param {HTMLElement} header @param {Column<T>} column */
  function makeSortable(header, { sort: key }) {
    if (!key) return;
    const { sort: active, desc } = slice();
    if (key === active) header.ariaSort = desc ? "descending" : "ascending";
    const descending = key === active ? !desc : numeric(key);
    header.replaceChildren(button(header.textContent ?? "", () => go({ sort: descending ? `-${key}` : key }), "sort"));
  }

  /** @param {{items: T[], total: number}} shown */
  function draw({ items, total }) {
    const { offset } = slice();
    if (offset > 0 && offset >= total) return go({ page: total > limit ? String(Math.ceil(total / limit)) : "" });
    const rows = items.map((item) => columns.map((column) => column.cell(item)));
    const grid = table(columns.map((column) => column.title), rows, place.filter ? "Nothing matches the filter." : none);
    grid.querySelectorAll("th").forEach((header, i) => makeSortable(header, columns[i]));
    const [previous, next] = [button("Previous", () => go({ page: String(offset / limit) })), button("Next", () => go({ page: String(offset / limit + 2) }))];
    previous.disabled = offset === 0;
    next.disabled = offset + limit >= total;
    update(body, grid, total > limit && bar(muted(`${count(offset + 1)} to ${count(offset + items.length)} of ${count(total)}`), previous, next));
  }

  let typing = 0;
  const input = el("input", { type: "search", value: place.filter, "aria-label": `Filter ${noun}`, placeholder: `Filter ${noun}` });
  input.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => signal.aborted || go({ filter: input.value }), TYPING_MS);
  };
  const element = card(title, [...controls, input], body);
  element.id = noun;
  refresh();

  /** @param {T[]} items */
  function show(items) {
    all = items;
    refresh();
  }
  return { element, show };
}
