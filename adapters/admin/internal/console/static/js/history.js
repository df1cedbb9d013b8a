// The charts of the last hour, from the samples that the broker keeps.
import { get } from "./api.js";
import { chart } from "./chart.js";
import { el, update } from "./dom.js";
import { poll } from "./poll.js";
/** @import {Bytes, Sample} from "./types.js" */

const INTERVAL_MS = 5000;
const SMOOTHING_MS = 3000; // samples can be close together, and a rate between two such is wild

/** @param {Sample[]} samples @param {"lag" | "pending"} key */
const levels = (samples, key) => samples.map((sample) => ({ at: sample.at_ms, value: sample[key] }));

/** A count that falls, as when a stream is deleted, breaks the line. @param {Sample[]} samples @param {"appended" | "settled"} key */
const rates = (samples, key) =>
  samples.map((sample, i) => {
    const from = samples.slice(0, i).filter((earlier) => sample.at_ms - earlier.at_ms >= SMOOTHING_MS).at(-1) ?? samples[0];
    const value = ((sample[key] - from[key]) * 1000) / Math.max(sample.at_ms - from.at_ms, SMOOTHING_MS);
    return { at: sample.at_ms, value: value >= 0 ? value : undefined };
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
