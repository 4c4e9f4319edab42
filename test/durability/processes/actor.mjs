// One process of a test. Its orders are JSON in its first argument; it prints how it ended as JSON.
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { ChainStatus, Runtime } from "batonflow";
import { sqlite } from "batonflow/sqlite";
import { flows } from "./flows.mjs";

const { task, file, log, flow, lease, signals = {}, finish, amount } = JSON.parse(process.argv[2]);
const note = (line) =>
  log && appendFileSync(log, `${JSON.stringify({ ...line, by: process.pid })}\n`);
const at = {};
for (const [name, signal] of Object.entries(signals)) {
  at[name] = () => {
    note({ signal });
    process.kill(process.pid, signal);
  };
}
const context = { note, at, finish };
const runtime = new Runtime({ flows, store: sqlite(file), lease, context });

const tasks = {
  async execute() {
    const chain = runtime.chain(flow, { id: "c" });
    await chain.execute(0);
    return chain;
  },

  /** Works until no chain is left that a worker could move. */
  async work() {
    runtime.work();
    const status = [ChainStatus.READY, ChainStatus.START];
    while ((await runtime.list({ status })).length > 0) await delay(20);
    return runtime.open("c");
  },

  /** Waits for the word to go, so that several processes answer at the same moment. */
  async answer() {
    const chain = await runtime.open("c");
    await chain.resume({ amount: "loads the validator" }).catch(() => {});
    process.send("ready");
    await once(process, "message");
    await chain.resume({ amount });
    return chain;
  },

  async ledger() {
    const chain = runtime.chain("ledger", { id: "c" });
    chain.on("step.finish", ({ path }) => note({ told: path }));
    chain.on("loop.iteration", () => process.send("moving"));
    while ((await chain.execute(0)) === ChainStatus.PAUSE_FOR_INPUT) {
      const [{ question }] = chain.requests;
      await chain.resume({ amount: 1 }, { wait: false });
      note({ accepted: question });
    }
    return chain;
  },

  /** Root may write to any file, so it gives that up, once all the code it needs is loaded. */
  async unprivileged() {
    const rehearsal = new Runtime({ flows, store: sqlite(":memory:"), context }).chain("refund");
    await rehearsal.execute(0);
    await rehearsal.resume({ amount });
    if (process.getuid() === 0) {
      process.setgid(65534);
      process.setuid(65534);
    }
    const chain = runtime.chain("refund", { id: "c" });
    await chain.execute(0);
    await chain.resume({ amount });
    return chain;
  },
};

const ending = await tasks[task]().then(
  (chain) => ({ status: ChainStatus[chain.status], result: chain.result }),
  ({ code, message }) => ({ code, message }),
);
await runtime.close();
console.log(JSON.stringify(ending));
process.disconnect();
