// Turns counters into rates, from the last few values that this page has seen.

const WINDOW_MS = 6000;
const MIN_GAP_MS = 400; // a sample that follows closely on another would make a wild rate
const MAX_COUNTERS = 300;

/** @type {Map<string, {at: number, value: number}[]>} in order of use */
const counters = new Map();

/**
 * Records a counter's value, and returns its growth a second. That is unknown at first, and after it has fallen.
 * @param {string} key @param {number} value
 */
export function growth(key, value) {
  const at = performance.now();
  const earlier = (counters.get(key) ?? []).filter((sample) => at - sample.at > MIN_GAP_MS && sample.value <= value);
  const kept = earlier.filter((sample, i) => at - sample.at <= WINDOW_MS || (i === earlier.length - 1 && at - sample.at <= 3 * WINDOW_MS));
  counters.delete(key);
  counters.set(key, [...kept, { at, value }]);
  if (counters.size > MAX_COUNTERS) counters.delete(counters.keys().next().value ?? "");
  return kept.length ? ((value - kept[0].value) * 1000) / (at - kept[0].at) : undefined;
}
