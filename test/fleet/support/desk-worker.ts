import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { type Middleware, Runtime } from "batonflow";
import { postgres } from "batonflow/postgres";
import { temporal } from "batonflow/temporal";
import { heldDesk } from "./desk.js";

const [url = "", address, taskQueue, folder = ""] = process.argv.slice(2);
process.env.DESK_LEDGER = join(folder, "ledger.jsonl");

/** Keeps a record outside the store, and makes steps long enough for a kill to land in one. */
const witness: Middleware = async ({ name, path, ctx }, next) => {
  const line = { chain: ctx.chainId, name, path, key: ctx.idempotencyKey, at: Date.now() };
  appendFileSync(join(folder, "starts.jsonl"), `${JSON.stringify(line)}\n`);
  console.log("at work");
  await setTimeout(50);
  return next();
};

new Runtime({
  flows: { desk: heldDesk },
  store: postgres(url),
  scheduler: address ? temporal({ address, taskQueue }) : undefined,
  middleware: [witness],
}).work();
