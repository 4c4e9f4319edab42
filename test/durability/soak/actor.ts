// One process of the soak test. All of them append to one log, which therefore has the true order.
import { appendFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { Runtime, sequential, step } from "batonflow";
import { postgres } from "batonflow/postgres";
import { sqlite } from "batonflow/sqlite";
import { openDatabase } from "../../../dist/stores/sqlite/driver.js";

const { role, location, log, lease } = JSON.parse(process.argv[2]);
const isPostgres = location.startsWith("postgres:");
const note = (line) => appendFileSync(log, `${JSON.stringify({ ...line, pid: process.pid })}\n`);
const onError = (error) => note({ error: `${error.code}: ${error.message}` });
const store = () => (isPostgres ? postgres(location, { poolSize: 4 }) : sqlite(location));

const roles = {
  async worker() {
    const { default: desk } = await import("../../../examples/support-desk/flow.js");
    const onEvent = ({ type, chainId, path }) => {
      if (type === "step.finish") note({ announced: `${chainId} ${path}` });
    };
    const witness = async ({ ctx, path }, next) => {
      note({ started: `${ctx.chainId} ${path}` });
      const output = await next();
      note({ returned: `${ctx.chainId} ${path}` });
      return output;
    };
    const flows = {
      desk: sequential(
        step("listen", { onEvent }, (text) => text),
        desk,
      ),
    };
    new Runtime({ flows, store: store(), lease, middleware: [witness], onError }).work();
  },

  async answerer() {
    const runtime = new Runtime({ store: store(), onError });
    for (; ; await delay(20)) {
      for (const { id, chainId, question } of await runtime.requests({ limit: 100 })) {
        const order = `${1001 + (Number(chainId) % 5)}`;
        const answer = question.includes("Which order")
          ? { orderNumber: order }
          : { approved: true };
        const chain = await runtime.open(chainId);
        await chain.resume(answer, { request: id, by: id, wait: false });
        note({ accepted: id });
      }
    }
  },

  async locker() {
    let lock = "BEGIN IMMEDIATE";
    let run = (sql) => database.exec(sql);
    const database = isPostgres
      ? new (await import("pg")).Client(location)
      : openDatabase(location);
    if (isPostgres) {
      const schema = new URL(location).searchParams.get("schema");
      lock = `BEGIN; LOCK TABLE ${schema}.chains IN EXCLUSIVE MODE`;
      run = (sql) => database.query(sql);
      await database.connect();
    } else run("PRAGMA busy_timeout = 60000");
    for (; ; await delay(Math.random() * 600)) {
      await run(lock);
      await delay(Math.random() * 200);
      await run("COMMIT");
      note({ locked: true });
    }
  },
};

process.on("disconnect", () => process.exit());
roles[role]().catch(onError);
