// Says why a group is backing up.
import { count, duration, entries } from "./format.js";
/** @import {Trend} from "./history.js" */
/** @import {Tone} from "./parts.js" */
/** @import {Group} from "./types.js" */
/** @typedef {{tone: Tone, title: string, text: string}} Finding */

const STUCK_MS = 60_000;
const QUIET_MS = 30_000;
const IMPLAUSIBLE_MS = 20 * 365 * 86_400_000;

/** The age counts from the time in an ID, so an ID such as 1-1 gives none. @param {Group} group */
const oldestPending = ({ pending, oldest_pending_ms: ms }) => (pending && ms < IMPLAUSIBLE_MS ? ms : undefined);

/** @param {Group} group */
export const oldestPendingText = (group) => (oldestPending(group) === undefined ? "–" : duration(group.oldest_pending_ms));

/**
 * Returns at least one finding, the gravest first.
 * @param {Group} group @param {{trend(key: "backlog" | "settled"): Trend}} history
 */
export function diagnose(group, history) {
  const { lag, pending, held, due, waiting, given_up, oldest_pending_ms, members, policy } = group;
  const backlog = lag + pending;
  /** @type {Finding[]} */
  const found = [];
  /** @param {unknown} applies @param {Tone} tone @param {string} title @param {string} text */
  const when = (applies, tone, title, text) => applies && found.push({ tone, title, text });

  const absent = group.consumers === 0;
  when(backlog && absent, "bad", "No members", `Nobody reads this group, which has ${entries(backlog)} to work through. Start a worker.`);
  const deliverable = lag - held + due > 0;
  const quiet = members?.length === group.consumers && members.every((m) => !m.connected && m.idle_ms > QUIET_MS);
  when(deliverable && !absent && quiet, "bad", "No active members",
    `None is connected or has read in the last ${duration(QUIET_MS)}.`);
  when(given_up, "bad", "Dead letters refused",
    `The dead-letter stream has yet to take ${entries(given_up)} given up here. Check its retention and the disk.`);
  when(group.trimmed_unread, "warn", "Trimmed unread",
    `Trims or retention have removed ${entries(group.trimmed_unread)} before this group was given them.`);
  when(group.abandoned, "warn", "Abandoned",
    `The stream keeps ${entries(group.abandoned)} that this group gave up without a dead-letter stream.`);
  when(lag && policy?.max_pending && pending >= policy.max_pending, "warn", "At max_pending",
    `No new entry goes out until fewer than ${count(policy?.max_pending ?? 0)} are pending.`);
  const forGood = policy?.ack_wait ? "" : " The group has no ack_wait, so no time-out takes it from its member.";
  when((oldestPending(group) ?? 0) > STUCK_MS, "warn", "Old pending entry",
    `The oldest was appended ${duration(oldest_pending_ms)} ago.${forGood}`);
  const byKey = policy?.order_by && pending ? " With order_by, they may be behind pending entries with the same key." : "";
  const stalled = deliverable && history.trend("settled") === "flat";
  when(!absent && stalled, "warn", "Stalled", `There are entries to deliver, but no member has settled one lately.${byKey}`);
  when(!absent && !stalled && lag && history.trend("backlog") === "rising", "warn", "Falling behind",
    "Entries arrive faster than the members settle them.");
  when(held, "warn", "Held by key", `order_by holds back ${entries(held)} until earlier ones with the same key are settled.`);
  when(waiting, "info", "Retrying", `${entries(waiting)} failed, and will go out again after a backoff or delay.`);
  when(!found.length && backlog, "info", "Working", `${count(lag)} to deliver, and ${count(pending)} to be acknowledged.`);
  when(!found.length, "good", "Caught up", "Every entry is delivered and settled.");
  return found;
}
