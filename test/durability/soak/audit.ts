import { ChainStatus } from "batonflow";

/** Compares what the processes saw and did, in the order of their log, with what the store holds. */
export async function audit(runtime, log, killed) {
  const problems = [];
  const announced = new Set();
  /** For each step that has returned, the process in which it did. */
  const returnedIn = new Map();
  const accepted = new Set();
  const counts = { chains: 0, steps: 0, answers: 0, locks: 0, kills: killed.size, repeats: 0 };
  for (const line of log) {
    if (line.error) problems.push(line.error);
    if (line.locked) counts.locks++;
    if (line.accepted) accepted.add(line.accepted);
    if (line.announced) announced.add(line.announced);
    if (line.returned) returnedIn.set(line.returned, line.pid);
    if (announced.has(line.started)) problems.push(`${line.started} ran after it was announced`);
    else if (killed.has(returnedIn.get(line.started))) counts.repeats++;
    else if (returnedIn.has(line.started)) problems.push(`${line.started} ran twice`);
  }

  counts.answers = accepted.size;
  for (const { id, status } of await runtime.list()) {
    const chain = await runtime.open(id);
    counts.chains++;
    if (status !== ChainStatus.FINISHED_NORMAL) problems.push(`${id}: ${chain.error?.message}`);
    for await (const { type, path, by } of chain.events()) {
      accepted.delete(by);
      if (type !== "step.finish") continue;
      counts.steps++;
      announced.delete(`${id} ${path}`);
      if (!returnedIn.delete(`${id} ${path}`))
        problems.push(`${id} ${path} is stored once too often`);
    }
  }
  for (const step of announced) problems.push(`${step} was announced, but is not stored`);
  for (const request of accepted) problems.push(`the answer to ${request} was lost`);
  return { problems, counts };
}
