// Commands that put a first entry into an empty broker.
import { createStream } from "../actions/stream.js";
import { el } from "../dom.js";
import { command } from "../findings.js";
import { textOf } from "../names.js";
import { button, card, muted } from "../parts.js";
/** @import {User} from "../types.js" */

/** @param {string} host */
const isLoopback = (host) => /^(localhost|127(\.\d+){3}|::1)$/.test(host);

/** Quotes a word for a shell. @param {string} word */
const quote = (word) => (/^[\w.:/@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** A listener on all addresses is reached by the name that the browser uses. @param {string} address */
function locate(address) {
  const [, bound = "", port = ""] = address.match(/^\[?(.*?)\]?:(\d+)$/) ?? [];
  const here = location.hostname.replace(/[[\]]/g, "");
  const host = ["", "0.0.0.0", "::"].includes(bound) ? here : bound;
  return { host, port, authority: `${host.includes(":") ? `[${host}]` : host}:${port}`, localOnly: isLoopback(host) && !isLoopback(here) };
}

/**
 * The name of each protocol, and a command for it. The login is "" if none is needed.
 * @type {Record<string, (at: ReturnType<typeof locate>, tls: boolean, login: string) => [string, (string | false)[]]>}
 */
const examples = {
  resp: ({ host, port }, tls, login) =>
    ["Redis", [`redis-cli -h ${host} -p ${port}`, tls && "--tls", login && `--user ${login} --askpass`, "XADD orders '*' item tea"]],
  mqtt: ({ host, port }, tls, login) =>
    ["MQTT", [`mosquitto_pub -h ${host} -p ${port}`, tls && "--tls-use-os-certs", login && `-u ${login} -P "$WEIR_PASSWORD"`, "-q 1 -t orders/eu -m tea"]],
  nats: ({ authority }, tls, login) =>
    ["NATS", [`nats -s ${quote(`${tls ? "tls" : "nats"}://${authority}`)}`, login && `--user ${login} --password "$WEIR_PASSWORD"`, "pub orders.eu tea"]],
};

/** @param {User} user */
export function firstSteps(user) {
  const login = user.login && user.user ? quote(textOf(user.user)) : "";
  const row = (/** @type {[string, (string | false)[]]} */ [protocol, words], localOnly = false) =>
    el("div", {}, el("dt", {}, protocol, localOnly && muted(" listens on loopback, so run this on the broker's machine")),
      el("dd", {}, command(words.filter(Boolean).join(" "))));
  const url = new URL("api/v1/streams/orders/entries", location.origin + location.pathname).href;
  const http = row(["HTTP", ["curl", login && `-u ${login}`, `--json '{"fields":{"item":"tea"}}'`, quote(url)]]);
  const others = user.listeners.flatMap(({ type, address, tls }) => {
    const at = locate(address);
    return at.port && Object.hasOwn(examples, type) ? row(examples[type](at, tls, login), at.localOnly) : [];
  });
  return card(
    "No streams yet",
    [button("Create stream", () => createStream(), "primary")],
    el("p", { class: "intro" }, "An entry sent over Redis or HTTP creates its stream. A message on MQTT or NATS is stored only if a stream captures its subject.",
      login && " The commands ask for your password, or take it from WEIR_PASSWORD."),
    el("dl", { class: "examples" }, ...others, http),
  );
}
