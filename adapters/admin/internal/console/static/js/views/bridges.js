import { get } from "../api.js";
import { el, update } from "../dom.js";
import { count, plural, time } from "../format.js";
import { badge, card, empty, groupLink, heading, muted, notice, stack, streamLink, table } from "../parts.js";
import { poll } from "../poll.js";
import { message, name } from "../text.js";
/** @import {Bridge, Page, Route} from "../types.js" */

/** @param {Route & {gaps?: number, lost?: number}} route */
const routeRow = ({ direction, stream, group, carried, dropped, gaps, lost, lag, pending }) => [
  direction === "in" ? "In, from the remote" : "Out, to the remote",
  streamLink(stream),
  group ? groupLink(stream, group) : "–",
  ...[carried, dropped, gaps, lost, lag, pending].map((n) => (n === undefined ? "–" : count(n))),
];

/** @param {Bridge} bridge */
function bridgeCard(bridge) {
  const { connected, since, disconnects, last_error, routes } = bridge;
  const past = `since ${time(new Date(since))} · ${plural(disconnects, "disconnect", "disconnects")} in all`;
  return card(
    el("span", {}, name(bridge.name), " ", badge("plain", bridge.type), " ", muted(name(bridge.remote))),
    [connected ? badge("good", "Connected") : badge("bad", "Disconnected"), muted(past)],
    last_error && notice(connected ? "warn" : "bad", "Last error:", message(last_error)),
    table(["Direction", "Stream", "Group", "#Carried", "#Dropped", "#Gaps", "#Lost", "#Lag", "#Pending"], routes.map(routeRow), "This bridge has no routes."),
  );
}

/** @param {Page} page */
export function bridges({ root, signal }) {
  const list = stack();
  root.append(heading("Bridges"), list);
  poll(signal, list, async () => {
    /** @type {{bridges: Bridge[]}} */
    const { bridges } = await get(signal, "bridges");
    const none = card("No bridges", [], empty("Add an mqtt-bridge or a nats-bridge to the adapters in broker.yaml."));
    update(list, ...(bridges.length ? bridges.map(bridgeCard) : [none]));
  });
}
