// Five residents act side by side each tick. Type a line to drop news into the square.
//   npx tsx examples/town/main.ts [--ticks 12] [--pause 1s] [--news TEXT] [--at PLACE] [--id ID] [--store FILE]
// With the --id of a town that is running, --news wakes it from another process.
// Residents are models when BATONFLOW_MODEL is set, and follow simple rules otherwise.
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";
import { Runtime } from "batonflow";
import { sqlite } from "batonflow/sqlite";
import { z } from "zod";
import town, { news, type Settings } from "./flow.js";
import { describe, type Happening, type Memory, RESIDENTS } from "./residents.js";

async function main(): Promise<void> {
  const text = { type: "string" } as const;
  const options = { ticks: text, pause: text, news: text, at: text, id: text, store: text };
  const { values } = parseArgs({ options });
  const { id = `town-${Date.now().toString(36)}`, store = ".batonflow/town.db" } = values;
  const first = news.parse({ text: values.news ?? "A whale is in the bay!", place: values.at });
  const ticks = z.coerce
    .number()
    .int()
    .positive("--ticks must be 1 or more")
    .parse(values.ticks ?? 12);

  mkdirSync(dirname(store), { recursive: true });
  const runtime = new Runtime({ flows: { town }, store: sqlite(store), lease: "2s" });
  const keyboard = createInterface({ input: process.stdin });
  try {
    const earlier = await runtime.open(id).catch((error) => {
      if (error.code !== "CHAIN_NOT_FOUND") throw error;
    });
    if (earlier && values.news) {
      await earlier.wakeUp("news", first, { wait: false });
      return console.log(`The news is on its way to the ${first.place}.`);
    }

    const minds = process.env.BATONFLOW_MODEL || "simple rules, as BATONFLOW_MODEL is not set";
    console.log(`Town ${id}. Its residents think with ${minds}.`);
    const settings = earlier?.memory.get<Settings>("settings") ?? { ticks, pause: values.pause };
    const chain = runtime.chain("town", { id, memory: { settings } });
    chain.on("custom", ({ name, data }) => {
      if (name !== "ignored") console.log(describe({ ...(data as Happening), kind: name }));
    });
    await chain.execute(settings, { wait: false });
    if (earlier?.error) await chain.retry({ wait: false });
    if (!earlier && ticks > 1) await chain.wakeUp("news", first, { wait: false });
    keyboard.on("line", (line) => {
      if (line.trim()) chain.wakeUp("news", line).catch((error) => console.error(error.message));
    });

    console.log(`\n${await chain.executeForResult(settings)}`);
    for (const { name } of RESIDENTS) {
      const memories = chain.memory.get<Memory[]>(`${name}.memories`) ?? [];
      const heard = new Set(memories.filter(({ kind }) => kind !== "did").map((each) => each.text));
      console.log(`The ${name} has heard: ${[...heard].join(" | ") || "nothing"}`);
    }
  } finally {
    keyboard.close();
    await runtime.close();
  }
}

await main().catch((error) => {
  console.error(error instanceof z.ZodError ? z.prettifyError(error) : error.message);
  process.exitCode = 1;
});
