import { get } from "../api.js";
import { el, update } from "../dom.js";
import { findingList } from "../findings.js";
import { count, plural } from "../format.js";
import { historyCharts } from "../history.js";
import { heading, link, notice, stack } from "../parts.js";
import { poll } from "../poll.js";
import { summary } from "../status.js";
import { firstSteps } from "./first-steps.js";
/** @import {Diagnosis, Page} from "../types.js" */

const [FEW, MANY] = [20, 1000];

/** @param {Page} page */
export function overview({ root, signal, user, query }) {
  const body = stack();
  const limit = query.has("all") ? MANY : FEW;
  root.append(heading("What needs attention"), body, ...(user.monitor ? [summary, historyCharts(signal, {})] : []));
  body.id = "attention";
  poll(signal, body, async () => {
    /** @type {Diagnosis} */
    const { findings, omitted, streams, groups } = await get(signal, "diagnosis", { limit });
    const checked = `${plural(streams, "stream", "streams")} and ${plural(groups, "group", "groups")}`;
    const blind = findings.some((finding) => finding.code === "no_leader");
    const isNew = streams === 0 && user.may_create && !blind;
    update(
      body,
      findingList(findings, user) || el("div", {}, notice("good", "Nothing needs attention.", `Weir has checked ${checked}.`)),
      omitted > 0 && el("p", { class: "muted" }, `${count(omitted)} more, none worse than these. `, limit === FEW && link("?all", "Show more")),
      isNew && firstSteps(user),
    );
  });
}
