// What skips or repeats entries does a dry run first, and then sends the cursor or the IDs that it showed.
import { send } from "../api.js";
import { ask } from "../dialog.js";
import { count, entries, plural, position, POSITIONS, timeOfId } from "../format.js";
import { groupPath } from "../names.js";
import { button, id, notice } from "../parts.js";
import { name } from "../text.js";
import { changesOf, filled, POLICY_FIELDS } from "./settings.js";
import { done, FILE_WINS, inFile, say, unchanged } from "./words.js";
/** @import {Field, Step} from "../dialog.js" */
/** @import {Bytes, Group, Stream} from "../types.js" */

const SHOWN_IDS = 10;

/** @param {Stream} stream */
export function createGroupButton({ name: stream, rights = [] }) {
  /** @type {Field[]} */
  const settings = rights.includes("manage") ? [{ key: "filter", hint: "Subjects, separated by commas" }, ...POLICY_FIELDS] : [];
  /** @type {Step} */
  const step = {
    title: ["Create a group on ", name(stream)],
    fields: [
      { key: "name", label: "Name", wide: true, attributes: { required: true } },
      { key: "start", label: "Start at", value: "beginning", hint: POSITIONS, wide: true, attributes: { required: true } },
      ...settings,
    ],
    confirm: "Create",
    async run(values) {
      const path = groupPath(stream, values.name);
      const { created } = await send("PUT", path, { start: position(values.start) ?? values.start, ...changesOf(settings, values) });
      if (!created) return unchanged("The group ", name(values.name), " exists already.");
      location.hash = `#/${path}`;
    },
  };
  return (rights.includes("manage") || rights.includes("consume")) && button("Create group", () => ask(step));
}

/** @param {string} path @param {Group} group @returns {Step} */
function edit(path, { name: group, policy = {} }) {
  const fields = filled(POLICY_FIELDS, policy);
  return {
    title: ["Edit the policy of ", name(group)],
    body: [say("An empty setting is off. The policy also applies to entries that are already pending.")],
    fields,
    confirm: "Save",
    async run(values) {
      const { configured } = await send("PATCH", `${path}/policy`, changesOf(fields, values));
      return configured ? { title: "Saved", body: [inFile(configured, FILE_WINS)] } : undefined;
    },
  };
}

/** @param {string} path @param {Group} group @returns {Step} */
const pauseOrResume = (path, { name: group, paused, lag }) => ({
  title: [paused ? "Resume " : "Pause ", name(group), "?"],
  body: [say(paused ? `Deliveries start again, with ${entries(lag)} to deliver.` : "No member gets an entry until you resume. Members can still acknowledge those that they hold.")],
  confirm: paused ? "Resume" : "Pause",
  run: async () => void (await send("POST", `${path}/${paused ? "resume" : "pause"}`)),
});

/** @param {string} path @param {Group} group @returns {Step} */
const seek = (path, { name: group }) => ({
  title: ["Seek ", name(group)],
  body: [say("The group goes on from the first entry at or after this place. The next step says what that skips or repeats.")],
  fields: [{ key: "to", label: "To", hint: POSITIONS, wide: true, attributes: { required: true } }],
  confirm: "Continue",
  async run({ to }) {
    const { cursor, skipped, replayed } = await send("POST", `${path}/seek`, { to: position(to) ?? to, dry_run: true });
    const when = timeOfId(cursor);
    return {
      title: `Skip ${entries(skipped)}, and deliver ${count(replayed)} again?`,
      body: [
        say(name(group), " goes on after ", id(cursor), when && ` (${when})`, "."),
        skipped > 0 && notice("warn", "Unfinished work:", `the group will not process the ${entries(skipped)} that it skips.`),
      ],
      confirm: "Seek",
      danger: true,
      async run() {
        const result = await send("POST", `${path}/seek`, { after: cursor, max_skipped: skipped });
        return done("The group goes on after ", id(result.cursor), ".");
      },
    };
  },
});

/** @param {string[]} ids */
const idList = (ids) => ids.slice(0, SHOWN_IDS).join(", ") + (ids.length > SHOWN_IDS ? `, and ${count(ids.length - SHOWN_IDS)} more` : "");

/** @param {string} path of the group @param {"give-up" | "skip"} action @param {string[]} ids @returns {Promise<Step>} */
export async function settle(path, action, ids) {
  /** @type {{count: number, not_found: string[], dead_letter: Bytes | null}} */
  const { count: n, not_found: missing, dead_letter: letters } = await send("POST", `${path}/${action}`, { ids, dry_run: true });
  if (!n) return unchanged(`The group has no unacknowledged entry ${idList(missing)}.`);
  const found = ids.filter((one) => !missing.includes(one) && !missing.includes(`${one}-0`));
  const [verb, past] = action === "skip" ? ["Skip", "Skipped"] : ["Give up", "Gave up"];
  const giveUp = letters === null ? ["The group has no dead-letter stream, so it abandons them."] : ["They go to the dead-letter stream ", name(letters), "."];
  return {
    title: `${verb} ${entries(n)}?`,
    body: [
      say(idList(found)),
      action === "skip" ? say("They count as acknowledged, and the group does not deliver them again.") : say(...giveUp),
      missing.length > 0 && notice("info", "Left out:", `the group has no unacknowledged entry ${idList(missing)}.`),
    ],
    fields: action === "give-up" && letters !== null ? [{ key: "reason", label: "Reason", hint: "Stored with each dead letter", wide: true }] : [],
    confirm: verb,
    danger: true,
    async run({ reason }) {
      const result = await send("POST", `${path}/${action}`, { ids: found, reason: reason || undefined });
      return done(`${past} ${entries(result.count)}.`, result.count < n && ` ${count(n - result.count)} had been settled already.`);
    },
  };
}

/** @param {string} path @param {"give-up" | "skip"} action @returns {Step} */
const settleByID = (path, action) => ({
  title: action === "skip" ? "Skip entries" : "Give up entries",
  body: [say("An entry may be held by a member, in a backoff, or not yet delivered.")],
  fields: [{ key: "ids", label: "IDs", hint: "Separated by spaces or commas", wide: true, attributes: { required: true, pattern: ".*\\w.*" } }],
  confirm: "Continue",
  run: ({ ids }) => settle(path, action, [...new Set(ids.split(/[\s,]+/).filter(Boolean))]),
});

/** @param {string} path of the group @param {Bytes} consumer @returns {Promise<Step>} */
export async function removeConsumer(path, consumer) {
  const { released } = await send("POST", `${path}/remove-consumer`, { consumer, dry_run: true });
  return {
    title: ["Remove the member ", name(consumer), "?"],
    body: [say(`It holds ${entries(released)}. What it holds goes to the other members. If it is still running, it joins again at its next read.`)],
    confirm: "Remove",
    danger: true,
    run: async () => done(`Released ${entries((await send("POST", `${path}/remove-consumer`, { consumer })).released)} to the other members.`),
  };
}

/** @param {string} path @param {Group} group @returns {Promise<Step>} */
async function remove(path, { name: group }) {
  const { lag, pending, configured } = await send("DELETE", path, { dry_run: true });
  return {
    title: ["Delete the group ", name(group), "?"],
    body: [
      say(`It has ${entries(lag)} still to deliver, and ${plural(pending, "pending entry", "pending entries")}. Its position and its members are lost. It cannot be undone.`),
      inFile(configured, "The group comes back, at its configured start, unless you remove it from the file."),
    ],
    confirm: "Delete",
    danger: true,
    async run() {
      await send("DELETE", path);
      location.hash = `#/${path.replace(/\/groups\/[^/]*$/, "")}`;
    },
  };
}

/** The buttons for a user who may manage the stream. @param {string} path @param {Group} group */
export const groupActions = (path, group) => [
  button(group.paused ? "Resume" : "Pause", () => ask(pauseOrResume(path, group)), group.paused ? "toggle primary" : "toggle"),
  button("Seek", () => ask(seek(path, group))),
  button("Give up by ID", () => ask(settleByID(path, "give-up"))),
  button("Skip by ID", () => ask(settleByID(path, "skip"))),
  button("Edit", () => ask(edit(path, group))),
  button("Delete", () => ask(() => remove(path, group))),
];
