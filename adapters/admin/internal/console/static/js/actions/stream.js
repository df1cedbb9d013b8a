// What destroys entries does a dry run first, and then sends the last ID that it showed. So later entries are safe.
import { ApiError, get, send } from "../api.js";
import { ask } from "../dialog.js";
import { count, entries, plural, position, POSITIONS } from "../format.js";
import { streamPath, textOf } from "../names.js";
import { button, id, notice } from "../parts.js";
import { name } from "../text.js";
import { changesOf, filled, STREAM_FIELDS } from "./settings.js";
import { done, FILE_WINS, inFile, say, unchanged } from "./words.js";
/** @import {Step} from "../dialog.js" */
/** @import {Bytes, Stream} from "../types.js" */

/** @param {number} unacked */
const unackedWarning = (unacked) =>
  unacked > 0 && notice("warn", "Unfinished work:", `some group has not yet acknowledged ${count(unacked)} of them.`);

/** @param {number} removed @param {number} shown */
const removal = (removed, shown) =>
  removed < shown ? done(`All ${entries(shown)} are gone. ${count(shown - removed)} had been removed already.`) : done(`Removed ${entries(removed)}.`);

/** @param {Bytes} [subject] one that the stream should capture */
export function createStream(subject = "") {
  const attributes = { required: true };
  ask({
    title: "Create a stream",
    fields: [{ key: "name", label: "Name", value: textOf(subject).split(".")[0], wide: true, attributes }, ...filled(STREAM_FIELDS, { subjects: subject })],
    confirm: "Create",
    async run(values) {
      const { created } = await send("PUT", streamPath(values.name), changesOf(STREAM_FIELDS, values));
      if (!created && subject) return capture(await get(AbortSignal.any([]), streamPath(values.name)), subject);
      if (!created) return unchanged("The stream ", name(values.name), " exists already.");
      location.hash = `#/${streamPath(values.name)}`;
    },
  });
}

/** Offers to add a subject to a stream that exists. @param {Stream} stream @param {Bytes} subject @returns {Step} */
const capture = ({ name: stream, subjects = [] }, subject) => ({
  title: ["The stream ", name(stream), " exists already"],
  body: [say("Have it capture ", name(subject), " too? Its other settings stay as they are.")],
  confirm: "Add the subject",
  run: async () => void (await send("PATCH", streamPath(stream), { subjects: [...subjects, subject] })),
});

/** @param {Stream} stream @returns {Step} */
function edit({ name: stream, subjects, retention }) {
  const fields = filled(STREAM_FIELDS, { subjects, ...retention });
  return {
    title: ["Edit ", name(stream)],
    fields,
    confirm: "Save",
    async run(values) {
      const changes = changesOf(fields, values);
      const save = async () => void (await send("PATCH", streamPath(stream), changes));
      const { removed, unacked, configured } = await send("PATCH", streamPath(stream), { ...changes, dry_run: true });
      if (!removed && !configured) return save();
      return {
        title: removed ? `Save, and remove ${entries(removed)}?` : "Save?",
        body: [
          removed > 0 && say("The new limits remove them at once, and go on removing entries."), unackedWarning(unacked),
          inFile(configured, FILE_WINS),
        ],
        confirm: removed ? "Save and remove" : "Save",
        danger: removed > 0,
        run: save,
      };
    },
  };
}

/** @param {Stream} stream @returns {Step} */
const trim = ({ name: stream }) => ({
  title: ["Trim ", name(stream)],
  body: [say("Fill in one of these. The next step says how many entries that removes.")],
  fields: [
    { key: "max_len", label: "Keep this many of the newest entries", wide: true, attributes: { inputmode: "numeric" } },
    { key: "before", label: "Or remove the entries before", hint: POSITIONS, wide: true },
  ],
  confirm: "Continue",
  async run({ max_len, before }) {
    if (!max_len.trim() === !before.trim()) throw new ApiError(400, "fill in exactly one of the two fields");
    const path = `${streamPath(stream)}/trim`;
    const limit = { max_len: max_len.trim() || undefined, before: position(before) ?? (before || undefined) };
    const { removed, unacked, through } = await send("POST", path, { ...limit, dry_run: true });
    if (!removed) return unchanged("That would remove no entry.");
    return {
      title: [`Remove ${entries(removed)} from `, name(stream), "?"],
      body: [say("This removes the oldest entries, through ", id(through), ". It cannot be undone."), unackedWarning(unacked)],
      confirm: "Trim",
      danger: true,
      run: async () => removal((await send("POST", path, { through })).removed, removed),
    };
  },
});

/** @param {Stream} stream @returns {Promise<Step>} */
async function purge({ name: stream }) {
  const path = `${streamPath(stream)}/purge`;
  const { removed, unacked, pending, delayed, through, delayed_through } = await send("POST", path, { dry_run: true });
  if (!removed && !pending && !delayed) return unchanged("The stream is empty.");
  return {
    title: [`Purge ${entries(removed)} from `, name(stream), "?"],
    body: [
      say(`The groups stay, and lose ${plural(pending, "pending entry", "pending entries")}. `,
        delayed > 0 && `The stream also loses ${plural(delayed, "delayed entry", "delayed entries")}. `,
        "Entries that arrive from now on are kept. It cannot be undone."),
      unackedWarning(unacked),
    ],
    confirm: "Purge",
    danger: true,
    run: async () => removal((await send("POST", path, { through, delayed_through })).removed, removed),
  };
}

/** @param {Stream} stream @returns {Promise<Step>} */
async function remove({ name: stream }) {
  const { removed, unacked, groups, delayed, configured } = await send("DELETE", streamPath(stream), { dry_run: true });
  return {
    title: ["Delete ", name(stream), ` and its ${entries(removed)}?`],
    body: [
      say(`This also deletes ${plural(groups, "group", "groups")}, `, delayed > 0 && `${plural(delayed, "delayed entry", "delayed entries")}, `,
        "and whatever arrives before you confirm. It cannot be undone."),
      unackedWarning(unacked),
      inFile(configured, "The stream comes back, empty, unless you remove it from the file."),
    ],
    confirm: "Delete",
    danger: true,
    async run() {
      await send("DELETE", streamPath(stream));
      location.hash = "#/streams";
    },
  };
}

/** @param {Stream} stream */
export function streamActions(stream) {
  if (!stream.rights?.includes("manage")) return [];
  return [
    button("Edit", () => ask(edit(stream))),
    button("Trim", () => ask(trim(stream))),
    button("Purge", () => ask(() => purge(stream))),
    button("Delete", () => ask(() => remove(stream))),
  ];
}
