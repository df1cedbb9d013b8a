import { settle } from "../actions/group.js";
import { get } from "../api.js";
import { ask } from "../dialog.js";
import { el, update } from "../dom.js";
import { count, duration } from "../format.js";
import { list, setQuery } from "../list.js";
import { decode, encode, groupPath } from "../names.js";
import { button, entryLink, muted } from "../parts.js";
import { name } from "../text.js";
/** @import {Bytes, Page, Pending} from "../types.js" */

const BATCH = 1000;

/**
 * A group's pending entries. The list sorts and filters one batch of them, at first the oldest.
 * @param {Page} page @param {Bytes} stream @param {Bytes} group
 */
export function pendingList(page, stream, group) {
  const path = groupPath(stream, group);
  let scope = { member: page.query.get("member") ?? "", from: page.query.get("from") ?? "" };
  let mayManage = false;
  const action = (/** @type {string} */ label, /** @type {"give-up" | "skip"} */ verb, /** @type {Pending} */ { id }) =>
    button(label, () => ask(() => settle(path, verb, [id])), "more");
  const [title, controls] = [el("span", {}, "Pending entries"), el("span", { class: "actions" })];
  const { element, show } = list(page, {
    title, noun: "pending", limit: 25, none: "Nothing is pending.", controls: [controls],
    columns: [
      { title: "ID", sort: "id", value: (/** @type {Pending} */ p) => p.id, cell: (p) => entryLink(stream, p.id) },
      { title: "Member", sort: "member", value: (p) => p.consumer, cell: (p) => (p.consumer ? name(p.consumer) : muted("none")) },
      { title: "#Deliveries", sort: "deliveries", value: (p) => p.deliveries, cell: (p) => count(p.deliveries) },
      { title: "#Since delivery", sort: "idle", value: (p) => p.idle_ms, cell: (p) => (p.consumer ? duration(p.idle_ms) : "–") },
      { title: "#", cell: (p) => mayManage && el("span", {}, action("Give up", "give-up", p), action("Skip", "skip", p)) },
    ],
  });

  async function refresh(manages = mayManage) {
    const asked = scope;
    const consumer = asked.member ? decode(asked.member) : undefined;
    /** @type {{pending: Pending[], next?: string}} */
    const { pending, next } = await get(page.signal, `${path}/pending`, { start: asked.from, count: BATCH, consumer });
    if (asked !== scope) return;
    mayManage = manages;
    update(title, "Pending entries", consumer && " of ", consumer && name(consumer),
      (next || asked.from) && muted(asked.from ? `, from ${asked.from}` : `, the oldest ${count(BATCH)}`));
    update(
      controls,
      consumer && button("All members", () => narrow({ member: "", from: "" })),
      asked.from && button("Oldest", () => narrow({ ...asked, from: "" })),
      next && button("Later entries", () => narrow({ ...asked, from: next })),
    );
    show(pending);
  }

  /** @param {typeof scope} to */
  function narrow(to) {
    setQuery((scope = to));
    element.scrollIntoView({ block: "nearest" });
    refresh().catch(() => {}); // the view's next refresh shows the failure
  }
  return { element, refresh, only: (/** @type {Bytes} */ member) => narrow({ member: encode(member), from: "" }) };
}
