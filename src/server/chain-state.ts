import { FlowError } from "../core/errors.js";
import { validate } from "../core/schema.js";
import { Chain } from "../engine/chain/chain.js";
import { HOST } from "../engine/chain/host.js";
import type { ChainOptions } from "../engine/chain/options.js";
import type { Execution } from "../engine/execution.js";
import { EventLog } from "../engine/journal/event-log.js";
import type { Node } from "../engine/node.js";
import type { InputRequest } from "../engine/request.js";
import { clockOf } from "../engine/settings.js";
import type { ChainSummary } from "../engine/store.js";
import { waitOf } from "../engine/waits.js";
import { chainNotFound } from "../runtime/driver.js";
import { driverOf, type Runtime } from "../runtime/runtime.js";
import { StoredHost } from "../runtime/stored-host.js";
import type {
  ChainDetailJson,
  ChainSummaryJson,
  JsonObject,
  RequestStateJson,
} from "./api-types.js";
import { chainJson, requestJson, statusName, toJson, usageJson } from "./chain-json.js";

export async function findSummary(runtime: Runtime, id: string): Promise<ChainSummary | undefined> {
  // No stored id holds NUL, and not every database accepts one in a query.
  const head = id.includes("\0") ? undefined : await driverOf(runtime).store.head(id);
  if (!head) return undefined;
  const { flow, status, labels, createdAt, updatedAt, wakeAt } = head;
  return { id, flow, status, labels, createdAt, updatedAt, wakeAt };
}

/** A stored chain, with the state behind it that `Chain` does not show. */
export async function inspect(
  runtime: Runtime,
  id: string,
): Promise<{ chain: Chain; view: Execution; summary: ChainSummary }> {
  const summary = await findSummary(runtime, id);
  if (!summary) throw chainNotFound(id);
  const host = new StoredHost(driverOf(runtime), id, undefined, {});
  const chain = new Chain({ [HOST]: host } as never);
  await chain.refresh();
  return { chain, view: host.view, summary };
}

/** The open requests, less those whose deadline has passed before a worker could close them. */
export function answerable(chain: Chain, view: Execution): InputRequest[] {
  const now = view.clock.now();
  return chain.requests.filter(({ deadline = Infinity }) => deadline > now);
}

/** The kinds of node that always begin by giving their input to their first child. */
const PASS_ON = new Set(["sequential", "branch"]);

/** Stores a chain for a worker, unless its first step would refuse the input on every retry. */
export async function startChain(
  runtime: Runtime,
  flow: string,
  input: unknown,
  options: ChainOptions,
): Promise<Chain> {
  let first: Node | undefined = driverOf(runtime).versionsOf(flow)[0];
  while (first && !first.input)
    first = PASS_ON.has(first.kind) ? first.slots?.[0]?.node : undefined;
  // A schema that throws has given no verdict. Its step will report that, and can be retried.
  const verdict = first?.input && (await validate(first.input, input).catch(() => undefined));
  const problem = verdict?.problem;
  if (problem) {
    throw new FlowError("INVALID_INPUT", `The input of flow "${flow}" is not valid: ${problem}.`);
  }
  const chain: Chain = runtime.chain(flow, options);
  await chain.execute(input, { wait: false });
  return chain;
}

/** Workers take only chains of their own flows, so one whose flow was removed is ended here. */
export async function cancelChain(runtime: Runtime, chain: Chain, reason?: string): Promise<void> {
  await chain.cancel(reason, { wait: false });
  const driver = driverOf(runtime);
  const summary = await findSummary(runtime, chain.id);
  if (!summary || driver.options.flows.has(summary.flow) || driver.options.scheduler) return;
  await new StoredHost(driver, chain.id, undefined, {}).work();
  await chain.refresh();
}

export function summaryJson(summary: ChainSummary): ChainSummaryJson {
  const { id, flow, status, labels, createdAt, updatedAt, wakeAt = null } = summary;
  return { id, flow, status: statusName(status), labels, createdAt, updatedAt, wakeAt };
}

export async function chainDetail(runtime: Runtime, id: string): Promise<ChainDetailJson> {
  const { chain, view, summary } = await inspect(runtime, id);
  const waits = [...view.waits.open].flatMap((frame) => {
    const { type, signature, deadline = null } = waitOf(frame);
    const name = type === "waitFor" ? signature : null;
    return type === "ask" ? [] : { path: frame.parent?.path ?? "", name, deadline };
  });
  return {
    ...summaryJson(summary),
    ...chainJson(chain),
    input: toJson(view.lend(view.input)),
    memory: toJson(chain.memory.getAll()) as JsonObject,
    usage: usageJson(chain.usage),
    seq: view.seq,
    waits,
  };
}

/** What became of a question, from the journal and from answers that no worker has taken yet. */
export async function requestState(
  runtime: Runtime,
  chainId: string,
  id: string,
): Promise<RequestStateJson | undefined> {
  const driver = driverOf(runtime);
  const { settings } = driver.options;
  const loaded = (await findSummary(runtime, chainId)) && (await driver.load(chainId, settings));
  if (!loaded) throw chainNotFound(chainId);
  const closing = ({ by, variables }: { by?: string; variables?: unknown }) => {
    return { by: by ?? null, variables: toJson(variables) as JsonObject | null };
  };

  const opened = (request: InputRequest): RequestStateJson => {
    return { ...requestJson(request), state: "open", ...closing({}), closedAt: null };
  };
  const live = loaded.journal.execution.waits.requests.find((request) => request.id === id);
  let found = live && opened(live);
  const log = new EventLog(driver.store, chainId, loaded.journal.values.codec, 0);
  const events = live
    ? []
    : log.read(loaded.head.entries, ({ type }) => type.startsWith("request."));
  for await (const event of events) {
    if (event.type === "request.open" && event.request.id === id) found = opened(event.request);
    else if (found && event.type === "request.close" && event.requestId === id) {
      return { ...found, state: event.reason, ...closing(event), closedAt: event.at };
    }
  }
  if (found?.state !== "open") return found;
  for (const post of loaded.posts) {
    if (post.type === "cancel") return { ...found, state: "withdrawn" };
    if (post.type === "answer" && post.request === id) {
      return { ...found, state: "answered", ...closing(post) };
    }
  }
  const isOverdue = (found.deadline ?? Infinity) <= clockOf(settings).now();
  return isOverdue ? { ...found, state: "expired" } : found;
}
