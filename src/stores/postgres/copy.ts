import { sameValue } from "../../core/equal.js";
import { digest } from "../../core/ids.js";
import { isFinal } from "../../core/status.js";
import type { ChainHead, ChainSummary, Store, StoredRequest } from "../../journal/index.js";
import { COPIED_LEASE, insertChain } from "./copy-rows.js";
import type { Database } from "./database.js";
import type { Query } from "./pool.js";
import { CHAIN_TABLES } from "./schema.js";

/**
 * `present` was copied before and has not changed in the source since. The last three are left
 * alone: a process is working on it, its id belongs to another chain, or both copies have moved on.
 */
export type CopyOutcome = "copied" | "updated" | "present" | "busy" | "taken" | "diverged";

const PAGE = 200;

/** Rolls back the copy of a chain that was written to while it was being read. */
class Moved extends Error {}

async function* summariesOf(store: Store): AsyncIterable<ChainSummary> {
  for (let after: string | undefined; ; ) {
    const page = await store.list({ after, limit: PAGE });
    yield* page;
    if (page.length < PAGE) return;
    after = page.at(-1)?.id;
  }
}

/** A store lists requests only across chains. Those past their deadline have yet to be expired. */
async function requestsByChain(store: Store): Promise<Map<string, StoredRequest[]>> {
  const byChain = new Map<string, StoredRequest[]>();
  for (const data of await store.requests({ now: Number.MIN_SAFE_INTEGER })) {
    const { id, chainId, deadline } = JSON.parse(data);
    byChain.set(chainId, [...(byChain.get(chainId) ?? []), { id, deadline, data }]);
  }
  return byChain;
}

interface Copy {
  readonly source: Store;
  readonly schema: string;
  readonly id: string;
  /** The chain's head from before its requests were read, if it was unfinished then. */
  readonly seen: ChainHead | undefined;
  readonly requests: readonly StoredRequest[];
}

async function copyChain(query: Query, copy: Copy): Promise<CopyOutcome> {
  const { source, schema: s, id, seen } = copy;
  const chain = await source.load(id);
  if (!chain || chain.head.lease === "held") return "busy";
  const { head, posts } = chain;
  if (seen ? !sameValue(head, seen) : !isFinal(head.status)) return "busy";
  // The first entry holds a random nonce, so it tells apart two chains with one id.
  const origin = digest((await source.entries(id, 0, 1)).join());
  const lastPost = posts.at(-1)?.number ?? 0;

  await query("SELECT pg_advisory_xact_lock(hashtext($1), hashtext($2))", s, id);
  const [existing] = await query<{ key: number; token: string | null }>(
    `SELECT key, token FROM ${s}.chains WHERE id = $1 FOR UPDATE`,
    id,
  );
  const [earlier] = await query<{ entries: number; last_post: number; untouched: boolean }>(
    `SELECT entries, last_post, EXISTS (
        SELECT FROM ${s}.chains c WHERE key = $3 AND creation = origin AND c.last_post = o.last_post
          AND NOT EXISTS (SELECT FROM ${s}.entries WHERE chain = key AND position > o.entries)
      ) AS untouched FROM ${s}.copies o WHERE id = $1 AND origin = $2`,
    ...[id, origin, existing?.key],
  );
  if (!earlier && existing) return "taken";
  if (earlier) {
    if (head.entries <= earlier.entries && lastPost <= earlier.last_post) return "present";
    if (!earlier.untouched || (existing?.token ?? COPIED_LEASE) !== COPIED_LEASE) return "diverged";
    for (const table of CHAIN_TABLES) {
      await query(`DELETE FROM ${s}.${table} WHERE chain = $1`, existing?.key);
    }
  }
  await insertChain(query, { ...copy, chain, origin, lastPost });
  await query(
    `INSERT INTO ${s}.copies VALUES ($1, $2, $3, $4)
      ON CONFLICT (id, origin) DO UPDATE SET entries = $3, last_post = $4`,
    ...[id, origin, head.entries, lastPost],
  );
  if (!sameValue(await source.head(id), head)) throw new Moved();
  return earlier ? "updated" : "copied";
}

/** Copies every chain, each in one transaction and in the order of creation. Only reads `source`. */
export async function* copyChains(
  source: Store,
  target: Database,
): AsyncIterable<{ id: string; outcome: CopyOutcome }> {
  await target.query("SELECT 1");
  const heads = new Map<string, ChainHead | undefined>();
  for await (const { id, status } of summariesOf(source)) {
    if (!isFinal(status)) heads.set(id, await source.head(id));
  }
  const open = await requestsByChain(source);
  for await (const { id } of summariesOf(source)) {
    // Format 1 can hold requests of a chain that has finished.
    const requests = (heads.has(id) && open.get(id)) || [];
    const copy = { source, schema: target.schema, id, seen: heads.get(id), requests };
    const outcome = await target
      .transaction((query) => copyChain(query, copy))
      .catch((error: Error) => {
        if (error.cause instanceof Moved) return "busy" as const;
        throw error;
      });
    yield { id, outcome };
  }
}
