import { createStream } from "../actions/stream.js";
import { get } from "../api.js";
import { states } from "../findings.js";
import { count, rate, size } from "../format.js";
import { list } from "../list.js";
import { streamPath } from "../names.js";
import { button, heading, streamLink } from "../parts.js";
import { growth } from "../rates.js";
/** @import {Child} from "../dom.js" */
/** @import {Column} from "../list.js" */
/** @import {Page, Stream} from "../types.js" */
/** @typedef {Stream & {state: Child}} Row */

/** A stream that the user may not describe has only a name. @param {(row: Row) => Child} cell @returns {(row: Row) => Child} */
const described = (cell) => (row) => (row.length === undefined ? "–" : cell(row));

/** @type {Column<Row>[]} */
const columns = [
  { title: "Stream", sort: "name", cell: (s) => streamLink(s.name) },
  { title: "State", cell: described((s) => s.state) },
  { title: "#Appended", cell: described((s) => rate(growth(streamPath(s.name), s.entries_added))) },
  { title: "#Entries", sort: "length", cell: described((s) => count(s.length)) },
  { title: "#Size", sort: "bytes", cell: described((s) => size(s.bytes)) },
  { title: "#Groups", sort: "groups", cell: described((s) => count(s.groups)) },
  { title: "#Lag", sort: "lag", cell: described((s) => count(s.lag)) },
  { title: "#Pending", sort: "pending", cell: described((s) => count(s.pending)) },
];

/** @param {Page} page */
export function streams(page) {
  const { element } = list(page, {
    title: "All streams",
    noun: "streams",
    columns,
    none: page.user.admin ? "No streams yet." : "There are no streams that you may read.",
    controls: [page.user.may_create && button("Create stream", () => createStream())],
    async load(signal, { filter, ...slice }) {
      const search = /[*?]/.test(filter) ? { match: filter, ignore_case: true } : { contains: filter };
      const [{ streams, total }, state] = await Promise.all([
        get(signal, "streams", { ...search, ...slice }), get(signal, "diagnosis", { limit: 1000 }).then(states),
      ]);
      return { items: streams.map((/** @type {Stream} */ s) => ({ ...s, state: state(s.name) })), total };
    },
  });
  page.root.append(heading("Streams"), element);
}
