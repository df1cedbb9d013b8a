import { get } from "../api.js";
import { states } from "../findings.js";
import { count, duration, rate } from "../format.js";
import { list } from "../list.js";
import { groupPath } from "../names.js";
import { groupLink, heading, streamLink } from "../parts.js";
import { growth } from "../rates.js";
/** @import {Child} from "../dom.js" */
/** @import {Column} from "../list.js" */
/** @import {Bytes, Group, Page} from "../types.js" */
/** @typedef {Group & {stream: Bytes, state: Child}} GroupRow */

/** @param {Group} group */
export const backlogAge = ({ backlog_age_ms: ms }) => (ms === null ? "–" : duration(ms));

/** @type {Column<GroupRow>[]} */
export const groupColumns = [
  { title: "Group", sort: "name", value: (g) => g.name, cell: (g) => groupLink(g.stream, g.name) },
  { title: "State", cell: (g) => g.state },
  { title: "#Backlog", sort: "behind", value: (g) => g.lag + g.pending, cell: (g) => count(g.lag + g.pending) },
  { title: "#Oldest", sort: "age", value: (g) => g.backlog_age_ms ?? -1, cell: backlogAge },
  { title: "#Lag", sort: "lag", value: (g) => g.lag, cell: (g) => count(g.lag) },
  { title: "#Pending", sort: "pending", value: (g) => g.pending, cell: (g) => count(g.pending) },
  { title: "#Members", sort: "consumers", value: (g) => g.consumers, cell: (g) => count(g.consumers) },
  { title: "#Acknowledged", cell: (g) => rate(growth(groupPath(g.stream, g.name), g.totals.acked)) },
];

/** @param {Page} page */
export function groups(page) {
  const [first, state, ...figures] = groupColumns;
  const { element } = list(page, {
    title: "All groups",
    noun: "groups",
    columns: [first, state, { title: "Stream", cell: (g) => streamLink(g.stream) }, ...figures],
    sort: "behind",
    none: "There are no groups that you may see.",
    async load(signal, { filter, desc, ...slice }) {
      // The broker's order by "behind" is largest first, and desc reverses it.
      const query = { contains: filter, desc: desc !== (slice.sort === "behind"), ...slice };
      const [{ groups, total }, state] = await Promise.all([get(signal, "groups", query), get(signal, "diagnosis", { limit: 1000 }).then(states)]);
      return { items: groups.map((/** @type {GroupRow} */ g) => ({ ...g, state: state(g.stream, g.name) })), total };
    },
  });
  page.root.append(heading("Groups"), element);
}
