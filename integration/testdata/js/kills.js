// Publishes, tails and consumes while the broker is killed and started again.
// It runs in Node and in a page, so it imports nothing.

/**
 * Calls busy(n) once the nth connection has carried some of each, which is the
 * moment to kill the broker. Returns the number of entries, or throws.
 */
export async function survive(connect, url, kills, busy) {
  const published = new Map(), tailed = [], handled = [];
  let connects = 0, sent = 0, mark, finished = false, changed = () => {};
  const weir = connect(url, {
    maxBackoff: 50,
    onConnect() {
      connects++;
      mark = sent + 500;
    },
  });
  const progress = () => {
    changed();
    if (!(Math.min(published.size, tailed.length, handled.length) >= mark)) return;
    mark = undefined;
    if (connects > kills) finished = true;
    else busy(connects);
  };

  const tail = await weir.tail("orders");
  const jobs = await weir.consume("orders", "billing", { create: "beginning", window: 400 });
  const follow = async () => {
    for await (const { id } of tail) progress(tailed.push(id));
  };
  const work = async () => {
    for await (const job of jobs) {
      await job.ack();
      progress(handled.push(job.id));
    }
  };
  const publish = async () => {
    while (!finished) {
      const n = sent++;
      progress(published.set(n, await weir.publish("orders", { n, raw: new Uint8Array([255, n]) })));
    }
  };
  const readers = Promise.all([follow(), ...Array.from({ length: 200 }, work)]);
  await Promise.race([readers, Promise.all(Array.from({ length: 150 }, publish))]);
  while (tailed.length < sent || handled.length < sent) await Promise.race([readers, new Promise((resolve) => (changed = resolve))]);

  const stored = [];
  for (let start = "-"; start; ) {
    const { entries, next } = await weir.range("orders", { start, count: 1000 });
    stored.push(...entries);
    start = next;
  }
  await weir.close();
  await readers;

  const same = (what, got, want) => {
    const at = want.findIndex((item, n) => item !== got[n]);
    if (at >= 0 || got.length !== want.length) {
      throw new Error(`${what}: ${got.length} for ${want.length}, and number ${at} is ${got[at]} for ${want[at]}`);
    }
  };
  const ids = Array.from({ length: sent }, (_, n) => published.get(n));
  same("stored", stored.map(({ id, fields }) => `${id} ${fields.n} ${fields.raw}`), ids.map((id, n) => `${id} ${n} 255,${n % 256}`));
  same("tailed", tailed, ids);
  same("handled", handled.sort(), ids.sort());
  return sent;
}
