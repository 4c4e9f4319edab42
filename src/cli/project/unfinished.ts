import { ChainStatus } from "../../core/status.js";
import type { ChainSummary, Store } from "../../engine/store.js";

const { READY, START, PAUSE_FOR_WAKE_UP, PAUSE_FOR_INPUT, ERROR } = ChainStatus;
const PAGE = 500;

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
