import { get } from "../api.js";
import { el, update } from "../dom.js";
import { count, time } from "../format.js";
import { list } from "../list.js";
import { badge, groupLink, heading, muted, stack, streamLink } from "../parts.js";
import { poll } from "../poll.js";
import { message, name } from "../text.js";
/** @import {Column} from "../list.js" */
/** @import {Bridge, Page, Route} from "../types.js" */
/** @typedef {Route & {bridge: string}} RouteRow */

/** @param {Bridge} bridge */
const stateOf = ({ connected }) => (connected ? "Connected" : "Disconnected");

/** @type {Column<Bridge>[]} */
const bridgeColumns = [
  { title: "Bridge", sort: "name", value: (b) => b.name, cell: (b) => name(b.name) },
  {
    title: "State", sort: "state", value: stateOf,
    cell: (b) => el("span", {}, badge(b.connected ? "good" : "bad", stateOf(b)), muted(` since ${time(new Date(b.since))}`)),
  },
  { title: "Type", sort: "type", value: (b) => b.type, cell: (b) => b.type },
  { title: "Remote", sort: "remote", value: (b) => b.remote, cell: (b) => name(b.remote) },
  { title: "#Disconnects", sort: "disconnects", value: (b) => b.disconnects, cell: (b) => count(b.disconnects) },
  { title: "Last error", cell: (b) => (b.last_error ? message(b.last_error) : "–") },
];

/** @type {Column<RouteRow>[]} */
const routeColumns = [
  { title: "Bridge", sort: "bridge", value: (r) => r.bridge, cell: (r) => name(r.bridge) },
  { title: "Direction", sort: "direction", value: (r) => r.direction, cell: (r) => (r.direction === "in" ? "In, from the remote" : "Out, to the remote") },
  { title: "Stream", sort: "stream", value: (r) => r.stream, cell: (r) => streamLink(r.stream) },
  { title: "Group", sort: "group", value: (r) => r.group ?? "", cell: (r) => (r.group ? groupLink(r.stream, r.group) : "–") },
  .../** @type {const} */ (["carried", "dropped", "gaps", "lost", "lag", "pending"]).map((key) => ({
    title: `#${key[0].toUpperCase()}${key.slice(1)}`,
    sort: key,
    value: (/** @type {RouteRow} */ r) => r[key] ?? -1,
    cell: (/** @type {RouteRow} */ r) => (r[key] === undefined ? "–" : count(r[key])),
  })),
];

/** @param {Page} page */
export function bridges(page) {
  const problem = stack();
  const none = "No bridges. Add an mqtt-bridge or a nats-bridge to the adapters in broker.yaml.";
  const all = list(page, { title: "All bridges", noun: "bridges", columns: bridgeColumns, none });
  const routes = list(page, { title: el("span", {}, "Routes ", muted("counted since the bridge started")), noun: "routes", columns: routeColumns, none: "No routes." });
  page.root.append(heading("Bridges"), problem, all.element, routes.element);
  poll(page.signal, problem, async () => {
    /** @type {{bridges: Bridge[]}} */
    const { bridges } = await get(page.signal, "bridges");
    update(problem);
    all.show(bridges);
    routes.show(bridges.flatMap((bridge) => bridge.routes.map((route) => ({ ...route, bridge: bridge.name }))));
  });
}
