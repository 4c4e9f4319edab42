import type { Command } from "commander";
import { readAnswer } from "../chain/answer.js";
import { type AttendOptions, attend } from "../chain/attend.js";
import { openChain, storedChainOptions } from "../chain/open.js";
import { parseAssignments } from "../chain/values.js";

interface Options extends AttendOptions {
  request?: string;
  by?: string;
}

async function resume(id: string, words: string[], options: Options): Promise<void> {
  const { request, by, wait } = options;
  const assignments = parseAssignments(words);
  const { runtime, chain } = await openChain(id, options);
  await attend({ runtime, chain }, options, async () => {
    if (assignments.length > 0 || request !== undefined) {
      const variables = await readAnswer(chain.requests, assignments, request);
      await chain.resume(variables, { request, by, wait });
    } else if (wait) await chain.proceed();
  });
}

export function define(command: Command): void {
  command
    .argument("<id>", "the chain")
    .argument("[answers...]", "name=value, or name:=json; with none, the chain just goes on")
    .option("--request <id>", "the request to answer")
    .option("--by <name>", "who answers, for the journal");
  storedChainOptions(command).action(resume);
}
