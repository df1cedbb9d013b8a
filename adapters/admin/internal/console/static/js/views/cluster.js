import { get } from "../api.js";
import { el, update } from "../dom.js";
import { count, duration, time } from "../format.js";
import { badge, card, heading, muted, notice, stack, table, tiles } from "../parts.js";
import { poll } from "../poll.js";
import { message, name } from "../text.js";
/** @import {Tone} from "../parts.js" */
/** @import {Cluster, ClusterNode, Page} from "../types.js" */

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
  name(node.address),
  node.position === null ? "–" : el("span", {}, !node.reachable && muted("last known "), count(node.position)),
  node.lag_batches == null ? "–" : count(node.lag_batches),
  node.lag_ms == null ? "–" : duration(node.lag_ms),
  state(node),
];

/** @param {Cluster} cluster */
const leadingSince = ({ leader_since_ms: since, previous_leader: before }) =>
  since !== null && el("span", {}, `since ${time(new Date(since))}`, before && ", after ", before && name(before));

/** @param {Cluster} cluster */
function trouble({ node, role, leader, waiting, members }) {
  if (role === "outsider") return notice("warn", "Not serving yet:", "node ", name(node), " says: ", message(waiting));
  if (!leader) return notice("bad", "No leader.", "This is what node ", name(node), " sees. It serves no data until there is one.");
  if (leader !== node) return notice("bad", "The leader does not answer.", "This is what node ", name(node), " sees.");
  const voters = members.filter((m) => m.role !== "learner");
  const up = voters.filter((m) => m.reachable).length;
  const risk = 2 * (up - 1) <= voters.length && " The loss of one more would stop the cluster.";
  return up < voters.length && notice("warn", "Degraded:", `the leader reaches ${up} of the ${voters.length} nodes that vote.`, risk);
}

/** @param {Page} page */
export function cluster({ root, signal }) {
  const body = stack();
  root.append(heading("Cluster"), body);
  poll(signal, body, async () => {
    /** @type {Cluster} */
    const view = await get(signal, "cluster");
    update(
      body,
      trouble(view),
      tiles(["Leader", view.leader ? name(view.leader) : "–", leadingSince(view)], ["Term", count(view.term)], ["Committed", count(view.committed), "batches"]),
      card(
        "Nodes",
        [muted(view.cluster && name(view.cluster))],
        table(["Node", "Role", "Peer port", "#Position", "#Batches behind", "#Lag", "State"], view.members.map(nodeRow), "This node knows of no members."),
      ),
    );
  });
}
