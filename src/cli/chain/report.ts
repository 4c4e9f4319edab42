import { Message } from "../../core/message.js";
import { ChainStatus } from "../../core/status.js";
import type { Chain } from "../../engine/chain/chain.js";
import type { InputRequest } from "../../engine/request.js";
import { waitOf } from "../../engine/waits.js";
import { driverOf, type Runtime } from "../../runtime/runtime.js";
import { toJson } from "../../server/chain-json.js";
import { formatTime, plural, safeJson, safeLine, safeText } from "../terminal/text.js";
import { answerCommands, commandLine, type Whereabouts } from "./commands.js";
import { describeSchema } from "./values.js";

const MOST_REQUESTS = 20;

/** Text as it is, and anything else as JSON. */
export function showValue(value: unknown): string {
  if (typeof value === "string" || value instanceof Message) return safeText(String(value));
  return safeJson(toJson(value), 2);
}

/** A question with what goes with it. The bar keeps its text from passing for a command of ours. */
export function describeQuestion({ question, reason, details, deadline }: InputRequest): string[] {
  const parts = [question, reason, details === undefined ? undefined : showValue(details)];
  if (deadline !== undefined) parts.push(`Open until ${formatTime(deadline)}.`);
  const lines = parts.flatMap((part) => (part ? safeText(part).split("\n") : []));
  return lines.map((line, index) => `${index === 0 ? "?" : "│"} ${line}`);
}

export function describeRequest(request: InputRequest, where: Whereabouts): string[] {
  const fields = request.parameters.map(({ name, description, required, schema }) => {
    const about = description ? ` (${description})` : "";
    return safeLine(`│ ${name}${required ? "" : ", optional"}: ${describeSchema(schema)}${about}`);
  });
  const commands = answerCommands(request, where).map((command) => `  ${command}`);
  return [...describeQuestion(request), ...fields, ...commands];
}

/** The wake-ups that a stored chain waits for, and when its next timer is due. */
export async function waitsOf(
  runtime: Runtime,
  id: string,
): Promise<{ names: string[]; due?: number }> {
  const waits = (await driverOf(runtime).load(id, {}))?.journal.execution.waits;
  const named = [...(waits?.open ?? [])].map(waitOf).filter(({ type }) => type === "waitFor");
  return { names: [...new Set(named.map(({ signature }) => signature))], due: waits?.nextDeadline };
}

async function describeWaits(runtime: Runtime, id: string, where: Whereabouts): Promise<string[]> {
  const { names, due } = await waitsOf(runtime, id);
  const lines = names.flatMap((name) => [
    `It waits for the wake-up ${safeJson(name)}:`,
    `  ${commandLine("wake", [id, name], where)}`,
  ]);
  if (due === undefined) return lines;
  return [
    ...lines,
    `Its timer is due at ${formatTime(due)}. A worker fires it, and after that time so does:`,
    `  ${commandLine("resume", [id], where)}`,
  ];
}

/** Where a chain stands, and the commands that take it on from there. */
export async function describeNext(
  runtime: Runtime,
  chain: Chain,
  where: Whereabouts,
): Promise<string[]> {
  const { id, requests } = chain;
  const name = `Chain ${safeJson(id)}`;
  switch (chain.status) {
    case ChainStatus.FINISHED_NORMAL:
    case ChainStatus.FINISHED_ABNORMAL:
      return [];
    case ChainStatus.ERROR:
      return [`${name} failed. To go on from that step:`, `  ${commandLine("retry", [id], where)}`];
    case ChainStatus.PAUSE_FOR_WAKE_UP:
      // A wake-up that is stored and not yet read may already have ended the wait.
      if ((await driverOf(runtime).store.head(id))?.unread) break;
      return [`${name} is paused.`, ...(await describeWaits(runtime, id, where))];
  }
  if (requests.length === 0) {
    if (chain.labels.file === undefined && where.flow === undefined) {
      return [`${name} goes on in a worker that has its flow, or with resume --flow FILE.`];
    }
    return [`${name} goes on in a worker, or with:`, `  ${commandLine("resume", [id], where)}`];
  }
  const lines = requests.slice(0, MOST_REQUESTS).flatMap((each) => describeRequest(each, where));
  if (requests.length > MOST_REQUESTS) {
    lines.push(`For the rest: ${commandLine("requests", [], { store: where.store })}`);
  }
  return [`${name} waits for ${plural(requests.length, "answer")}.`, ...lines];
}
