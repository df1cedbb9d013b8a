import { createGroupButton } from "../actions/group.js";
import { streamActions } from "../actions/stream.js";
import { get } from "../api.js";
import { el, update } from "../dom.js";
import { findingList, states } from "../findings.js";
import { count, size } from "../format.js";
import { historyCharts } from "../history.js";
import { list } from "../list.js";
import { encode, streamPath } from "../names.js";
import { actionBar, card, facts, heading, link, stack, tabLinks, tiles } from "../parts.js";
import { poll } from "../poll.js";
import { fullName } from "../text.js";
import { groupColumns } from "./groups.js";
/** @import {Bytes, Diagnosis, Group, Page, Stream} from "../types.js" */

const MAX_GROUPS = 1000;
const MAX_FINDINGS = 5;

/** @param {Bytes} name @param {string} tab @param {boolean} mayRead */
function streamTabs(name, tab, mayRead) {
  const path = streamPath(name);
  const links = tabLinks([["Overview", path], ["Entries", `${path}/entries`], ["Live tail", `${path}/tail`], ["Find", `${path}/find`]], tab);
  return mayRead ? links : links.slice(0, 1);
}

/** @param {Bytes} name @param {string} tab */
export function streamHeading(name, tab, mayRead = true) {
  const links = streamTabs(name, tab, mayRead);
  return [heading(fullName(name), link("streams", "Streams")), el("nav", { class: "tabs", "aria-label": "Stream" }, ...links)];
}

/** @param {Page} page @param {Bytes} name */
export function stream(page, name) {
  const { root, signal, user } = page;
  const path = streamPath(name);
  const [body, details, controls] = [stack(), stack(), el("span")];
  const groups = list(page, { title: "Groups", noun: "groups", columns: groupColumns, sort: "behind", none: "This stream has no groups.", controls: [controls] });
  const [header, tabs] = streamHeading(name, "Overview", user.admin);
  const actions = actionBar(header);
  root.append(header, tabs, body, groups.element, historyCharts(signal, { stream: name }), card("Details", [], details));
  poll(signal, body, async () => {
    /** @type {[Stream, {groups: Group[]}, Diagnosis]} */
    const [s, listed, diagnosis] = await Promise.all([
      get(signal, path), get(signal, `${path}/groups`, { limit: MAX_GROUPS }), get(signal, "diagnosis", { stream: name, limit: MAX_GROUPS }),
    ]);
    const findings = diagnosis.findings.filter((finding) => finding.severity !== "ok");
    update(tabs, ...streamTabs(name, "Overview", Boolean(s.rights?.includes("read"))));
    update(actions, ...streamActions(s));
    update(
      body,
      findingList(findings.slice(0, MAX_FINDINGS), user),
      findings.length > MAX_FINDINGS && el("p", { class: "muted" }, `These are the worst ${MAX_FINDINGS} findings. Each group's page has its own.`),
      tiles(
        ["Entries", count(s.length), `${count(s.entries_added)} ever added`],
        ["Size", size(s.bytes)],
        ["Lag", count(s.lag), "not yet delivered"],
        ["Pending", count(s.pending), "not yet settled"],
        ["Delayed", count(s.delayed), "to be appended later"],
      ),
    );
    const state = states(diagnosis);
    groups.show(listed.groups.map((g) => ({ ...g, stream: name, state: state(name, g.name) })));
    update(controls, s.groups > MAX_GROUPS && link(`groups?groups.filter=${encode(name)}`, `Only ${count(MAX_GROUPS)} are here. List all ${count(s.groups)} `),
      createGroupButton(s));
    update(details, facts({ first_id: s.first_id, last_id: s.last_id, subjects: s.subjects, ...s.retention }));
  });
}
