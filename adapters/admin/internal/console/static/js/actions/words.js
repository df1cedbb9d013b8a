// Sentences that the dialogs of streams and groups share.
import { el } from "../dom.js";
import { notice } from "../parts.js";
/** @import {Step} from "../dialog.js" */
/** @import {Child} from "../dom.js" */

export const FILE_WINS = "The file's values return when a single broker starts, or when they change there.";

/** @param {Child[]} text */
export const say = (...text) => el("p", {}, ...text);

/** @param {Child[]} text @returns {Step} */
export const done = (...text) => ({ title: "Done", body: [say(...text)] });

/** @param {Child[]} text @returns {Step} */
export const unchanged = (...text) => ({ title: "Nothing was changed", body: [say(...text)] });

/** @param {boolean} configured @param {string} consequence */
export const inFile = (configured, consequence) => configured && notice("info", "Set in broker.yaml.", consequence);
