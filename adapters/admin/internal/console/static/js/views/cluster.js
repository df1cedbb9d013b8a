import { get } from "../api.js";
import { el, update } from "../dom.js";
import { findingList } from "../findings.js";
import { count, duration, time } from "../format.js";
import { badge, card, heading, muted, stack, table, tiles } from "../parts.js";
import { poll } from "../poll.js";
import { message, name } from "../text.js";
/** @import {Tone} from "../parts.js" */
/** @import {Cluster, ClusterNode, Diagnosis, Page} from "../types.js" */

/** @type {Record<string, Tone>} */
const tones = { leader: "info", learner: "warn" };

/** @param {ClusterNode} node */
function state({ reachable, problem, disk, copying, last_seen_ms: seen }) {
  if (!reachable) return el("span", {}, badge("bad", "Unreachable"), " ", muted(seen !== null && `last seen ${time(new Date(seen))}: `, message(problem)));
  if (disk !== "ok") return badge(disk === "low" ? "warn" : "bad", `Disk ${disk}`);
  return copying ? badge("warn", "Being sent a checkpoint") : badge("good", "Reachable");
}

/** @param {ClusterNode} node */
const nodeRow = (node) => [
  name(node.name),
  badge(tones[node.role] ?? "plain", node.role),
  el("span", { class: "address" }, name(node.address)),
  node.position === null ? "–" : el("span", {}, !node.reachable && muted("last known "), count(node.position)),
  node.lag_batches == null ? "–" : count(node.lag_batches),
  node.lag_ms == null ? "–" : duration(node.lag_ms),
  state(node),
];

/** @param {Cluster} cluster */
const leadingSince = ({ leader_since_ms: since, previous_leader: before }) =>
  since !== null && el("span", {}, `since ${time(new Date(since))}`, before && ", after ", before && name(before));

/** @param {Page} page */
export function cluster({ root, signal, user }) {
  const body = stack();
  root.append(heading("Cluster"), body);
  poll(signal, body, async () => {
    /** @type {[Cluster, Diagnosis]} */
    const [view, { findings }] = await Promise.all([get(signal, "cluster"), get(signal, "diagnosis", { limit: 1000 })]);
    update(
      body,
      findingList(findings.filter(({ kind }) => kind === "cluster"), user),
      tiles(["Leader", view.leader ? name(view.leader) : "–", leadingSince(view)], ["Term", count(view.term)], ["Committed", count(view.committed), "batches"]),
      card(
        "Nodes",
        [muted(view.cluster && name(view.cluster))],
        table(["Node", "Role", "Peer port", "#Position", "#Batches behind", "#Lag", "State"], view.members.map(nodeRow), "This node knows of no members."),
      ),
    );
  });
}
