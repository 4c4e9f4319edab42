import { fileURLToPath } from "node:url";
import { ChainStatus, Runtime } from "batonflow";
import { sqlite } from "batonflow/sqlite";
import { ledgerPath } from "./ledger.js";

const TICKETS = [
  "How do I reset my password?",
  "Where is order 1003?",
  "The milk jug in order 1002 came damaged.",
  "Order 1001 came broken. I want a refund.",
  "I would like my money back.",
];

/** Customers and models write this text, so it must not carry escape codes to the terminal. */
function say(text: string): void {
  process.stdout.write(text.replace(/(?!\n)\p{Cc}/gu, " "));
}

// A reader that leaves early, as `head` does, is no reason to drop a ticket.
process.stdout.on("error", () => {});

// Imported here so that a mistake in BATONFLOW_MODEL gets one line, and no stack.
const { staff } = await import("./staff.js").catch((error) => {
  console.error(error.message);
  process.exit(2);
});
const { default: desk } = await import("./flow.js");

const runtime = new Runtime({
  flows: { "support-desk": desk },
  store: sqlite(process.env.BATONFLOW_STORE ?? ".batonflow/chains.db"),
});
// With this label, `batonflow resume` finds the flow from the chain's id alone.
const labels = { file: fileURLToPath(new URL("flow.ts", import.meta.url)) };

async function handle(message: string): Promise<void> {
  say(`\n> ${message}\n`);
  const chain = runtime.chain("support-desk", { labels });
  let shown = "";
  chain.on((event) => {
    if (event.type === "branch.select") say(`[${event.key}] `);
    if (event.type === "step.retry") say("\n[trying again] ");
    if (event.type === "loop.iteration" && event.iteration > 0) say("\n[turned down; new draft] ");
    if (event.type === "message.delta" && event.path.includes("/draft/")) say(event.text);
    if (event.type === "message.finish") shown = event.message.text;
  });

  if ((await chain.execute(message)) === ChainStatus.ERROR) {
    say(`[failed] ${chain.error?.message}\n`);
    process.exitCode = 1;
  }
  const { result } = chain;
  if (result) say(result.reply === shown ? "\n" : `\n[sent: ${result.by}] ${result.reply}\n`);
  for (const { question, parameters } of chain.requests) {
    const answer = parameters[0]?.name === "approved" ? "approved=true" : "orderNumber=1005";
    say(`Paused: ${question} Answer now or next week, for example:\n`);
    say(`  npx batonflow resume ${chain.id} ${answer}\n`);
  }
}

say(`Support desk, routed and written by ${staff.name}.\n`);
if (!process.env.BATONFLOW_MODEL) say("Set BATONFLOW_MODEL=provider/name to use agents.\n");
const own = process.argv.slice(2).join(" ");
for (const message of own ? [own] : TICKETS) if (!process.exitCode) await handle(message);
say(`\nRefunds are recorded in ${ledgerPath()}.\n`);
await runtime.close();
