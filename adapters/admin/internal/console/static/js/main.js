// Starts the console: finds out who the user is, and shows the view that the URL names.
import { events, get } from "./api.js";
import { closeDialogs } from "./dialog.js";
import { byId, update } from "./dom.js";
import { tabLinks } from "./parts.js";
import { latest, poll } from "./poll.js";
import { sectionsFor, show } from "./routes.js";
import { watchStatus } from "./status.js";
import { name } from "./text.js";
import { loginForm, logOutButton } from "./views/login.js";
/** @import {User} from "./types.js" */

const root = byId("view");
const newSession = latest(new AbortController().signal);
/** @type {Map<string, {top: number, height: number}>} where each URL was scrolled to when it was left */
const places = new Map();
let hadSession = false;

/** @param {{top: number, height: number} | undefined} place */
function scrollBack(place) {
  // The view is still empty. It keeps its old height, and what then loads must not move it.
  root.style.minHeight = place ? `${place.height}px` : "";
  root.style.overflowAnchor = place ? "none" : "";
  scrollTo(0, place?.top ?? 0);
}

/** @param {AbortSignal} signal @param {User} user */
function navigate(signal, user) {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const returning = history.state !== null;
  history.replaceState({}, "");
  closeDialogs();
  root.replaceChildren();
  const section = show({ root, signal, user, query: new URLSearchParams(query) }, path);
  update(byId("sections"), ...tabLinks(sectionsFor(user), section));
  document.title = `${section} · Weir`;
  scrollBack(returning ? places.get(location.href) : undefined);
}

function start() {
  const signal = newSession();
  poll(signal, root, async () => {
    /** @type {User} */
    const user = await get(signal, "whoami");
    const listsNone = () => get(signal, "streams", { limit: 1 }).then(({ streams }) => streams.length === 0, () => true);
    user.onlyMonitors = user.monitor && !user.may_create && (await listsNone());
    const newView = latest(signal);
    const loggedOut = () => {
      hadSession = false;
      start();
    };
    hadSession = true;
    update(byId("user"), user.user ? name(user.user) : "No login", " · Weir ", name(user.version, 16), user.login && logOutButton(loggedOut));
    if (user.monitor) watchStatus(signal);
    navigate(newView(), user);
    addEventListener("hashchange", ({ oldURL }) => {
      places.set(oldURL, { top: scrollY, height: root.offsetHeight });
      navigate(newView(), user);
      root.focus({ preventScroll: true });
    }, { signal });
    return "done";
  });
}

// The URL stays as it is, so a login leads back to the same view.
events.addEventListener("logged-out", () => {
  if (root.querySelector(".login")) return;
  newSession();
  closeDialogs();
  for (const part of ["sections", "user", "alarms"]) update(byId(part));
  byId("offline").hidden = true;
  document.title = "Log in · Weir";
  root.replaceChildren(loginForm(hadSession, () => {
    hadSession = true;
    root.replaceChildren();
    start();
  }));
  scrollBack(undefined);
  root.querySelector("input")?.focus();
});

history.scrollRestoration = "manual";
start();
