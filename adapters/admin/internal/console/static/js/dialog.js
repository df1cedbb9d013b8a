// Every change is made from a modal dialog. It is outside the view, so no refresh touches what was typed.
import { ApiError } from "./api.js";
import { el, update } from "./dom.js";
import { bar, button } from "./parts.js";
import { failure } from "./poll.js";
/** @import {Child} from "./dom.js" */

/**
 * @typedef {object} Field
 * @property {string} key
 * @property {string} [label] is the key if absent
 * @property {string} [value]
 * @property {string} [hint]
 * @property {string[]} [options] make it a choice
 * @property {boolean} [wide]
 * @property {import("./dom.js").Attributes} [attributes] of the input
 */

/**
 * One screen of a dialog. Without run it only reports, and has a Close button.
 * @typedef {object} Step
 * @property {Child | Child[]} title
 * @property {Child[]} [body]
 * @property {Field[]} [fields]
 * @property {string} [confirm] the label of the button that calls run
 * @property {boolean} [danger] makes that button red, and gives the focus to Cancel
 * @property {(values: Record<string, string>, work: Work) => Promise<Step | void>} [run] returns the next step, or
 *   nothing to close the dialog. If it throws, the step stays and shows the error.
 */

/**
 * For a run that takes several requests. The first report turns Cancel into Stop.
 * @typedef {{report: (...progress: Child[]) => void, signal: AbortSignal}} Work The signal aborts at Stop or on closing.
 */

/** @param {Field[]} fields */
export function inputs(fields) {
  const labels = fields.map(({ key, label = key, value = "", hint, options, wide, attributes }) => {
    const input = options
      ? el("select", { name: key }, ...options.map((option) => el("option", { selected: option === value }, option)))
      : el("input", { name: key, value, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });
    return el("label", { class: Boolean(wide) && "wide" }, label, input, hint && el("small", {}, hint));
  });
  return el("div", { class: "form" }, ...labels);
}

/** @param {HTMLFormElement} form */
export const valuesOf = (form) => Object.fromEntries(Array.from(new FormData(form), ([key, value]) => [key, String(value)]));

/**
 * Opens a dialog. Given a function, such as one that does a dry run, it shows the step which that returns.
 * @param {Step | (() => Promise<Step>)} first
 */
export async function ask(first) {
  const dialog = el("dialog", { "aria-labelledby": "question" });
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  if (typeof first !== "function") return show(dialog, first);
  show(dialog, { title: "Checking…" });
  show(dialog, await first().catch((error) => ({ title: "Nothing was changed", body: [failure(error)] })));
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/** @param {HTMLDialogElement} dialog @param {Step} step @param {() => void} [back] returns to the form before */
function show(dialog, { title, body = [], fields = [], confirm = "OK", danger, run }, back) {
  const status = el("div", { class: "stack", role: "status" });
  const cancel = button(run ? "Cancel" : "Close", () => dialog.close());
  const previous = run && back && button("Back", back);
  const submit = el("button", { class: danger ? "danger" : "primary", hidden: !run }, confirm);
  submit.onclick = (event) => event.detail < 2; // a double click on the step before must not confirm this one
  const form = el("form", { class: "stack", onsubmit }, el("h2", { id: "question" }, ...[title].flat()), ...body, inputs(fields), status,
    bar(el("span", {}, previous), cancel, submit));

  function enter() {
    dialog.replaceChildren(form);
    /** @type {HTMLElement} */ (form.querySelector("input, select") ?? (run && !danger ? submit : cancel)).focus();
  }

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (!run || submit.disabled) return;
    const stop = new AbortController();
    dialog.onclose = () => stop.abort();
    /** @type {Work["report"]} */
    const report = (...progress) => {
      update(status, ...progress);
      cancel.textContent = "Stop";
      cancel.onclick = () => stop.abort();
      cancel.disabled = false;
    };
    update(status);
    submit.disabled = cancel.disabled = true;
    if (previous) previous.hidden = true;
    try {
      const next = await run(valuesOf(form), { report, signal: stop.signal });
      if (next) show(dialog, next, fields.length ? enter : undefined);
      else dialog.close();
    } catch (error) {
      update(status, failure(error));
      submit.hidden = error instanceof ApiError && error.unknownOutcome;
      if (!dialog.open) ask({ title, body: [failure(error)] });
    }
    submit.disabled = Boolean(submit.hidden);
    cancel.disabled = false;
    if (previous) previous.hidden = submit.hidden;
    cancel.textContent = submit.hidden ? "Close" : "Cancel";
    cancel.onclick = () => dialog.close();
  }

  enter();
}
