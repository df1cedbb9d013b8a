import { ApiError, send } from "../api.js";
import { ask, inputs, valuesOf } from "../dialog.js";
import { el, update } from "../dom.js";
import { button, notice } from "../parts.js";
import { failure, hasStatus } from "../poll.js";

/** @param {boolean} expired @param {() => void} loggedIn */
export function loginForm(expired, loggedIn) {
  const status = el("div", { class: "stack", role: "alert" }, expired && notice("info", "Your session has ended.", "Log in to go on."));
  const fields = inputs([
    { key: "user", label: "User", wide: true, attributes: { required: true, autocomplete: "username" } },
    { key: "password", label: "Password", wide: true, attributes: { type: "password", autocomplete: "current-password" } },
  ]);
  const submit = el("button", { class: "primary" }, "Log in");
  const form = el("form", { class: "card login stack", onsubmit }, el("h1", {}, "Log in"), fields, status, submit);

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      await send("POST", "session", valuesOf(form));
      loggedIn();
    } catch (error) {
      if (error instanceof ApiError) error.unknownOutcome = false; // logging in twice does no harm
      update(status, hasStatus(error, 401) ? notice("bad", "Not logged in:", "the user or the password is wrong.") : failure(error));
    }
    submit.disabled = false;
  }
  return form;
}

/** @param {() => void} loggedOut */
export const logOutButton = (loggedOut) =>
  button("Log out", () => send("DELETE", "session").then(loggedOut, (error) => {
    if (!hasStatus(error, 401)) ask({ title: "You may still be logged in", body: [failure(error)] });
    else loggedOut();
  }), "more");
