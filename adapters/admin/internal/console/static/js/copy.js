import { el } from "./dom.js";

const CONFIRM_MS = 1500;

/** Plain HTTP has no navigator.clipboard, so there the text goes through a copy event. @param {string} text */
async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const fill = (/** @type {ClipboardEvent} */ event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  if (!copied) throw new Error("the browser refused to copy");
}

/** A button that puts text on the clipboard, and says whether it did. @param {string} text */
export function copyButton(text) {
  const onclick = async (/** @type {{currentTarget: HTMLElement}} */ { currentTarget: button }) => {
    button.textContent = await copy(text).then(() => "Copied", () => "Cannot copy");
    setTimeout(() => (button.textContent = "Copy"), CONFIRM_MS);
  };
  return el("button", { type: "button", class: "more", "aria-live": "polite", onclick }, "Copy");
}
