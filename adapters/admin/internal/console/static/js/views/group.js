import { groupActions, removeConsumer } from "../actions/group.js";
import { get } from "../api.js";
import { ask } from "../dialog.js";
import { el, update } from "../dom.js";
import { findingList } from "../findings.js";
import { count, duration } from "../format.js";
import { historyCharts } from "../history.js";
import { list } from "../list.js";
import { encode, groupPath, streamPath } from "../names.js";
import { actionBar, badge, button, card, facts, heading, link, muted, stack, streamLink, tiles } from "../parts.js";
import { poll } from "../poll.js";
import { fullName, name } from "../text.js";
import { backlogAge } from "./groups.js";
import { pendingList } from "./pending.js";
/** @import {Child} from "../dom.js" */
/** @import {Column} from "../list.js" */
/** @import {Bytes, Diagnosis, Group, Member, Page, Stream} from "../types.js" */
/** @typedef {Member & {absent: boolean, action: Child}} MemberRow */

/** @type {Map<string, string>} */
const protocols = new Map([
  ["resp", "RESP"], ["websocket", "WebSocket"], ["mqtt", "MQTT"], ["nats", "NATS"], ["http", "HTTP"], ["bridge", "Bridge"],
]);

/** @param {MemberRow} member */
const stateOf = ({ connected, absent, protocol }) => (connected ? "Connected" : !absent && ["resp", "nats", "http"].includes(protocol) ? "Pulls" : "Away");

/** @param {(member: Bytes) => void} showPending @returns {Column<MemberRow>[]} */
const memberColumns = (showPending) => [
  { title: "Member", sort: "name", value: (m) => m.name, cell: (m) => name(m.name) },
  { title: "Protocol", sort: "protocol", value: (m) => m.protocol, cell: (m) => protocols.get(m.protocol) ?? (m.protocol ? name(m.protocol) : "–") },
  { title: "State", sort: "state", value: stateOf, cell: (m) => badge(m.connected ? "good" : m.absent ? "bad" : "plain", stateOf(m)) },
  {
    title: "#Pending", sort: "pending", value: (m) => m.pending,
    cell: (m) => (m.pending ? el("button", { class: "more", title: "List its pending entries", onclick: () => showPending(m.name) }, count(m.pending)) : "0"),
  },
  { title: "#Idle", sort: "idle", value: (m) => m.idle_ms, cell: (m) => duration(m.idle_ms) },
  { title: "#", cell: (m) => m.action },
];

/** @param {Page} page @param {Bytes} streamName @param {Bytes} groupName */
export function group(page, streamName, groupName) {
  const { root, signal, user } = page;
  const [path, scope] = [groupPath(streamName, groupName), { stream: streamName, group: groupName }];
  const [body, details, note] = [stack(), stack(), el("span")];
  const header = heading(fullName(groupName), link("streams", "Streams"), streamLink(streamName));
  const actions = actionBar(header);
  const pending = pendingList(page, streamName, groupName);
  const members = list(page, {
    title: "Members", noun: "members", columns: memberColumns(pending.only), limit: 25, none: "This group has no members.", controls: [note],
  });
  root.append(header, body, historyCharts(signal, scope), members.element, pending.element, details);
  poll(signal, body, async () => {
    /** @type {[Stream, Group, Diagnosis]} */
    const [s, g, { findings }] = await Promise.all([get(signal, streamPath(streamName)), get(signal, path), get(signal, "diagnosis", scope)]);
    const mayManage = Boolean(s.rights?.includes("manage"));
    const [listed, deadLetters] = [g.members ?? [], g.policy?.dead_letter];
    update(actions, ...(mayManage ? groupActions(path, g) : []));
    update(
      body,
      findingList(findings, user),
      tiles(
        ["Lag", count(g.lag), g.held ? `${count(g.held)} held by key` : "not yet delivered"],
        ["Pending", count(g.pending), "not yet settled"],
        ["Oldest", backlogAge(g), "not yet acknowledged"],
        ["Due", count(g.due), "for the next reader"],
        ["Waiting", count(g.waiting), "in a backoff or delay"],
        ["Given up", count(g.given_up), "not yet dead-lettered"],
      ),
    );
    const absent = findings.filter(({ code }) => ["no_active_members", "member_gone"].includes(code)).flatMap((f) => f.members ?? []).map(encode);
    members.show(listed.map((m) => ({
      ...m, absent: absent.includes(encode(m.name)), action: mayManage && button("Remove", () => ask(() => removeConsumer(path, m.name)), "more"),
    })));
    update(note, g.consumers > listed.length && muted(`The first ${count(listed.length)} of ${count(g.consumers)}`));
    update(details, card("Details", [deadLetters && link(`dead-letters/${encode(deadLetters)}`, "Dead letters")],
      facts({ cursor: g.cursor, filter: g.filter, ...g.policy })));
    await pending.refresh(mayManage);
  });
}
