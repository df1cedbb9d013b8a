// The whole broker's state, for admins and monitors. It is watched on every view, for the sake of its alarm.
import { get } from "./api.js";
import { byId, update } from "./dom.js";
import { count, duration, rate, size } from "./format.js";
import { notice, stack, tiles } from "./parts.js";
import { poll } from "./poll.js";
import { growth } from "./rates.js";
import { message } from "./text.js";
/** @import {Status} from "./types.js" */

/** It is kept up to date, whether or not a view shows it. */
export const summary = stack();

/** @param {AbortSignal} signal */
export function watchStatus(signal) {
  poll(signal, summary, async () => {
    /** @type {Status} */
    const { storage, connections, totals, uptime_ms, entries_added } = await get(signal, "status");
    update(byId("alarms"), storage.refusal && notice("bad", "Weir is refusing new entries.", message(storage.refusal)));

    const rateOf = (/** @type {keyof Status["totals"]} */ key) => rate(growth(key, totals[key]));
    const open = Object.entries(connections).filter(([, n]) => n > 0);
    update(
      summary,
      tiles(
        ["Appended", rateOf("appended"), `${count(entries_added)} ever added`],
        ["Acknowledged", rateOf("acked"), `${rateOf("delivered")} delivered`],
        ["Redelivered", rateOf("redelivered"), `${rateOf("dead_lettered")} dead-lettered`],
        ["Connections", count(open.reduce((sum, [, n]) => sum + n, 0)), open.map(([type, n]) => `${count(n)}\u00a0${type}`).join(", ")],
        ["On disk", size(storage.disk_bytes), storage.disk_free >= 0 && `${size(storage.disk_free)} free`],
        ["Uptime", duration(uptime_ms)],
      ),
    );
  });
}
