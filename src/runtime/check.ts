import { FlowError } from "../core/errors.js";
import { ChainStatus } from "../core/status.js";
import type { ChainSummary, Store } from "../journal/index.js";
import { isEnding, type Storage } from "./storage.js";

const { READY, START, PAUSE_FOR_WAKE_UP, PAUSE_FOR_INPUT, ERROR } = ChainStatus;
const PAGE = 500;

/** A stored chain that a runtime's flows could not resume. */
export interface Misfit extends Pick<ChainSummary, "id" | "flow" | "status"> {
  error: FlowError;
}

/** The chains that may still run, read a page at a time. */
export async function* unfinishedChains(store: Store, flow?: string): AsyncGenerator<ChainSummary> {
  const status = [READY, START, PAUSE_FOR_WAKE_UP, PAUSE_FOR_INPUT, ERROR];
  let after: string | undefined;
  do {
    const page = await store.list({ status, flow, after, limit: PAGE });
    yield* page;
    after = page[PAGE - 1]?.id;
  } while (after !== undefined);
}

export async function findMisfits(storage: Storage): Promise<Misfit[]> {
  storage.checkOpen();
  const misfits: Misfit[] = [];
  for await (const { id, flow, status } of unfinishedChains(storage.store)) {
    const loaded = storage.flows.has(flow) ? await storage.load(id) : undefined;
    try {
      if (loaded && !isEnding(loaded)) await storage.versionFor(loaded.journal, flow);
    } catch (error) {
      if (!(error instanceof FlowError) || error.code === "STORE_FAILED") throw error;
      misfits.push({ id, flow, status, error });
    }
  }
  return misfits;
}
