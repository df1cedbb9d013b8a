// Entries as the rows of a table, and the input that picks a place among them.
import { el } from "./dom.js";
import { count, position, POSITIONS, timeOfId } from "./format.js";
import { button, id } from "./parts.js";
import { fullName, value } from "./text.js";
/** @import {Attributes, Child} from "./dom.js" */
/** @import {Bytes, Entry} from "./types.js" */
/** @typedef {[name: Bytes, value: Bytes]} Field */

const FIRST_FIELDS = 12;
const MORE_FIELDS = 500;

/** @param {Entry} entry @returns {Field[]} */
export function fieldsOf({ fields }) {
  if (!Array.isArray(fields)) return Object.entries(fields ?? {});
  return Array.from({ length: fields.length / 2 }, (_, i) => [fields[2 * i], fields[2 * i + 1]]);
}

/** @param {Field[]} fields */
function fieldsCell(fields) {
  const list = el("dl", { class: "fields" });
  const more = button("", () => add(MORE_FIELDS), "more");
  let shown = 0;
  const add = (/** @type {number} */ n) => {
    for (const field of fields.slice(shown, (shown += n))) list.append(el("dt", {}, fullName(field[0])), el("dd", {}, value(field[1])));
    more.textContent = `Show more fields (${count(fields.length - shown)} left)`;
    if (shown >= fields.length) more.remove();
  };
  const cell = el("td", {}, list, more);
  add(FIRST_FIELDS);
  return cell;
}

/** @param {Entry} entry @param {Field[]} fields @param {Child[]} cells that follow */
export const entryRow = (entry, fields = fieldsOf(entry), ...cells) =>
  el("tr", {}, el("td", {}, id(entry.id), el("time", {}, timeOfId(entry.id))), fieldsCell(fields), ...cells);

/** @param {HTMLElement} body @param {string[]} titles of further columns */
export function entryTable(body, ...titles) {
  const head = el("tr", {}, ...["ID", "Fields", ...titles].map((title) => el("th", { scope: "col" }, title)));
  return el("div", { class: "scroll" }, el("table", { class: "entries" }, el("thead", {}, head), body));
}

/** An input that its form refuses unless it is empty or has a position. @param {Attributes} attributes */
export function positionInput(attributes) {
  const oninput = () => input.setCustomValidity(input.value.trim() && !position(input.value) ? `Enter ${POSITIONS}.` : "");
  const input = el("input", { ...attributes, title: `Enter ${POSITIONS}`, autocapitalize: "none", oninput });
  return input;
}
