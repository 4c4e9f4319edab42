import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ChainStatus, type Runtime } from "batonflow";
import { ticketOf } from "./desk.js";

/** The desk's steps in order. Once one has started, all of an earlier stage were recorded. */
const STAGES = [
  "hold",
  "receive",
  "route",
  "find-",
  "track|check-",
  "approve",
  "pay",
  "draft|template",
  "review",
  "until",
  "send",
];
const stageOf = (name: string) => STAGES.findIndex((stage) => name.match(`^(${stage})`));

const linesOf = (file: string) =>
  readFileSync(file, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

/** Compares the store with what the workers and the answerer saw. Chain ids are ticket numbers. */
export async function audit(runtime: Runtime, folder: string, accepted: Set<string>) {
  const problems: string[] = [];
  const starts = linesOf(join(folder, "starts.jsonl"));
  const unheard = new Set(accepted);
  const counts = { finished: 0, steps: 0, startedAgain: 0 };
  for (const { id } of await runtime.list()) {
    const chain = await runtime.open(id);
    const reply = (chain.result as { reply?: string } | undefined)?.reply ?? "";
    if (chain.status === ChainStatus.FINISHED_NORMAL) counts.finished++;
    if (!ticketOf(Number(id)).reply.test(reply))
      problems.push(`${id} is ${ChainStatus[chain.status]}: ${chain.error ?? reply}`);

    const recorded = new Map<string, number>();
    const pauses = new Map<string, number>();
    for await (const event of chain.events()) {
      const { type, path, at } = event;
      if (type === "step.finish" && recorded.has(path)) problems.push(`${id}: ${path} ended twice`);
      if (type === "step.finish") recorded.set(path, at);
      if (type === "step.pause") pauses.set(path, (pauses.get(path) ?? 0) + 1);
      if (event.type === "request.close" && event.by) unheard.delete(event.by);
    }
    const own = starts.filter((start) => start.chain === id);
    const keys = new Map<string, string>();
    let stage = 0;
    for (const { name, path, key, at } of own) {
      if (at > (recorded.get(path) ?? Infinity) || stageOf(name) < stage) {
        problems.push(`${id}: ${path} ran after it was recorded`);
      }
      if ((keys.get(path) ?? key) !== key) problems.push(`${id}: ${path} changed its key`);
      keys.set(path, key);
      stage = Math.max(stage, stageOf(name));
    }
    const reentries = [...keys.keys()].reduce((sum, path) => sum + (pauses.get(path) ?? 0), 0);
    counts.steps += keys.size;
    counts.startedAgain += own.length - keys.size - reentries;
  }
  for (const request of unheard) problems.push(`the answer to ${request} was lost`);
  const refunds = linesOf(join(folder, "ledger.jsonl")).map(({ order }) => order);
  if (refunds.sort().join() !== "1001,1002") problems.push(`refunded ${refunds}`);
  return { ...counts, answers: accepted.size, problems };
}
