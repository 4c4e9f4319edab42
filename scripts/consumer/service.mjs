// A small service, to be bundled. Each run does one thing to the chain in the store that it is given.
import { ChainStatus, Runtime } from "batonflow";
import { createApp } from "batonflow/server";
import { sqlite } from "batonflow/sqlite";
import { workingProviders } from "./providers.mjs";
import refund from "./refund.ts";

const [action, store] = process.argv.slice(2);
const runtime = new Runtime({ flows: { refund }, store: sqlite(store) });

const ACTIONS = {
  pause: async () => ChainStatus[await runtime.chain("refund", { id: "mug" }).execute("mug")],
  async resume() {
    const chain = await runtime.open("mug");
    await chain.resume({ approved: true });
    return chain.result;
  },
  async studio() {
    const get = (path) => createApp(runtime).fetch(new Request(new URL(path, "http://localhost")));
    const page = await (await get("/")).text();
    const script = /src="([^"]+\.js)"/.exec(page)?.[1];
    return script ? `script ${(await get(script)).status}` : page;
  },
  providers: async () => (await workingProviders()).join(" "),
};

ACTIONS[action]()
  .then(console.log)
  .finally(() => runtime.close());
