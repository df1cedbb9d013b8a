// The charts of the last hour, from the samples that the broker keeps.
import { get } from "./api.js";
import { chart } from "./chart.js";
import { el, update } from "./dom.js";
import { poll } from "./poll.js";
/** @import {Bytes, Sample} from "./types.js" */

const INTERVAL_MS = 5000;

/** @param {Sample[]} samples @param {"lag" | "pending"} key */
const levels = (samples, key) => samples.map((sample) => ({ at: sample.at_ms, value: sample[key] }));

/** A count that falls, as when a stream is deleted, breaks the line. @param {Sample[]} samples @param {"appended" | "settled"} key */
const rates = (samples, key) =>
  samples.map((sample, i) => {
    const value = i > 0 ? ((sample[key] - samples[i - 1][key]) * 1000) / (sample.at_ms - samples[i - 1].at_ms) : NaN;
    return { at: sample.at_ms, value: value >= 0 && value < Infinity ? value : undefined };
  });

/** @param {AbortSignal} signal @param {{stream?: Bytes, group?: Bytes}} scope is empty for the whole broker */
export function historyCharts(signal, scope) {
  const slot = el("div", { class: "charts" });
  poll(signal, slot, async () => {
    /** @type {{samples: Sample[]}} */
    const { samples } = await get(signal, "history", scope);
    update(
      slot,
      chart("Throughput", "entries/s", { Appended: rates(samples, "appended"), Settled: rates(samples, "settled") }),
      chart("Backlog", "entries", { Lag: levels(samples, "lag"), Pending: levels(samples, "pending") }),
    );
  }, INTERVAL_MS);
  return slot;
}
