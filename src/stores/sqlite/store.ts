import { ChainStatus, isFinal } from "../../core/status.js";
import {
  type ChainHead,
  type ChainSummary,
  type Commit,
  chooseDue,
  type DueChain,
  type DueQuery,
  type FindChainsQuery,
  type FindRequestsQuery,
  type Lease,
  type ListQuery,
  type NewPost,
  queuesOf,
  type RequestQuery,
  type StatsGroup,
  type StatsQuery,
  type Store,
  type StoredChain,
  type StoredPost,
} from "../../journal/index.js";
import { USAGE, type UsageRow, usageOf, usageValues } from "../usage-columns.js";
import type { Connection } from "./connection.js";
import type { Value } from "./driver.js";
import { eraseChain, pruneChains } from "./erase.js";
import { selectChains, selectRequests, selectStats } from "./listings.js";
import {
  APPEND,
  ENTRIES,
  HEAD,
  type HeadRow,
  headOf,
  INBOX,
  NUMBER,
  ORPHANED,
  placesOf,
  QUEUED,
} from "./rows.js";

const FINAL = ChainStatus.FINISHED_NORMAL;
const SET_USAGE = `UPDATE chains SET (${USAGE}) = (${USAGE.replace(/\w+/g, "?")}) WHERE key = ?`;

function isOnlyAnEntry(commit: Commit): boolean {
  const { blobs, memory, opened, closed, release, progressed, durable, usage } = commit;
  if (blobs || memory || opened || closed || release || progressed || durable || usage)
    return false;
  return commit.read === undefined && commit.snapshot === undefined && commit.status === undefined;
}

export class SqliteStore implements Store {
  constructor(private readonly db: Connection) {}

  create(
    { id, flow, labels }: Pick<ChainSummary, "id" | "flow" | "labels">,
    first: Commit,
    lease?: { token: string; ms: number },
  ): Promise<boolean> {
    return this.db.transaction("write", () => {
      const added = this.db.run(
        `INSERT INTO chains (id, flow, labels, status, created_at, updated_at, wake_at, token, lease_until)
          VALUES (?1, ?2, ?3, ${ChainStatus.READY}, ?4, ?4, ?4, ?5, ?6) ON CONFLICT (id) DO NOTHING`,
        id,
        flow,
        JSON.stringify(labels),
        first.at,
        lease?.token ?? null,
        lease ? Date.now() + lease.ms : null,
      );
      if (added === 1) this.write(this.keyOf(id) as number, first);
      return added === 1;
    });
  }

  claim({ chainId, token }: Lease, ms: number): ReturnType<Store["claim"]> {
    return this.db.transaction("write", () => {
      const taken = this.db.run(
        `UPDATE chains SET takeovers = takeovers + (token IS NOT NULL), token = ?1, lease_until = ?2 + ?3,
          posted = 0 WHERE id = ?4 AND (token IS NULL OR lease_until <= ?2)`,
        token,
        Date.now(),
        ms,
        chainId,
      );
      const row = taken === 1 ? this.db.get<HeadRow>(HEAD, chainId) : undefined;
      return row && { head: headOf(row), takeovers: row.takeovers };
    });
  }

  renew(leases: readonly Lease[], ms: number): Promise<string[]> {
    const sql = "UPDATE chains SET lease_until = ? WHERE id = ? AND token = ?";
    return this.db.transaction("write", () =>
      leases
        .filter(({ chainId, token }) => this.db.run(sql, Date.now() + ms, chainId, token) === 0)
        .map(({ chainId }) => chainId),
    );
  }

  commit({ chainId, token }: Lease, commit: Commit): ReturnType<Store["commit"]> {
    const { db } = this;
    if (isOnlyAnEntry(commit)) {
      const { position, entry } = commit;
      return db.transaction("write", () =>
        db.run(APPEND, position, entry, chainId, token) ? "kept" : "lost",
      );
    }
    return db.transaction(commit.durable ? "durable" : "write", () => {
      const sql = "SELECT key FROM chains WHERE id = ? AND token = ?";
      const row = db.get<{ key: number }>(sql, chainId, token);
      return row ? this.write(row.key, commit) : "lost";
    });
  }

  post(chainId: string, { data, at, request, status }: NewPost): Promise<boolean> {
    const { db } = this;
    return db.transaction("durable", () => {
      const sql = `SELECT key, last_post + 1 AS number FROM chains WHERE id = ? AND status < ${FINAL}`;
      const chain = db.get<{ key: number; number: number }>(sql, chainId);
      if (!chain || (request !== undefined && !this.closeRequest(chain.key, request))) return false;
      db.run("INSERT INTO inbox VALUES ((? << 32) | ?, ?)", chain.key, chain.number, data);
      db.run(
        `UPDATE chains SET last_post = ?1, wake_at = min(coalesce(wake_at, ?2), ?2),
          posted = token IS NULL WHERE key = ?3`,
        chain.number,
        at,
        chain.key,
      );
      if (status !== undefined) this.setStatus(chain.key, status, at);
      return true;
    });
  }

  inbox(chainIds: readonly string[]): Promise<StoredPost[]> {
    return this.db.read(() => this.posts(chainIds));
  }

  async head(chainId: string): Promise<ChainHead | undefined> {
    const row = await this.db.read(() => this.db.get<HeadRow>(HEAD, chainId));
    return row && headOf(row);
  }

  load(chainId: string): Promise<StoredChain | undefined> {
    const { db } = this;
    return db.transaction("read", () => {
      const row = db.get<HeadRow>(HEAD, chainId);
      if (!row) return undefined;
      const snapshot = db.get<{ position: number; data: string }>(
        "SELECT position, data FROM snapshots WHERE chain = ?",
        row.key,
      );
      const position = snapshot?.position ?? 0;
      const memory = db.all<{ key: string; value: string; append: number }>(
        "SELECT key, value, append FROM memory WHERE chain = ? ORDER BY row",
        row.key,
      );
      return {
        head: headOf(row),
        snapshot: snapshot?.data,
        tail: position < row.entries ? this.texts(ENTRIES, chainId, position, row.entries) : [],
        memory: memory.map(({ key, value, append }) => ({ key, value, append: append === 1 })),
        posts: row.unread ? this.posts([chainId]) : [],
        ...usageOf(db.get("SELECT * FROM chains WHERE key = ?", row.key) as UsageRow),
      };
    });
  }

  entries(chainId: string, after: number, limit: number): Promise<string[]> {
    return this.db.read(() => this.texts(ENTRIES, chainId, after, limit));
  }

  async blobs(chainId: string, ids: readonly number[]): ReturnType<Store["blobs"]> {
    const sql = `SELECT ${NUMBER} AS id, data FROM blobs WHERE place IN
      (SELECT ((SELECT key FROM chains WHERE id = ?) << 32) | value FROM json_each(?))`;
    const rows = await this.db.read(() =>
      this.db.all<{ id: number; data: string }>(sql, chainId, JSON.stringify(ids)),
    );
    return rows.map(({ id, data }) => [id, data]);
  }

  list(query: ListQuery): Promise<ChainSummary[]> {
    return this.db.read(() => selectChains(this.db, query));
  }

  async findChains(query: FindChainsQuery): Promise<ChainSummary[]> {
    await this.db.upgrade();
    return this.list(query);
  }

  requests(query: RequestQuery): Promise<string[]> {
    return this.db.read(() => selectRequests(this.db, query));
  }

  async findRequests(query: FindRequestsQuery): Promise<string[]> {
    await this.db.upgrade();
    return this.requests(query);
  }

  async stats(query: StatsQuery): Promise<StatsGroup[]> {
    await this.db.upgrade();
    return this.db.read(() => selectStats(this.db, query));
  }

  async due(query: DueQuery): Promise<string[]> {
    const { db } = this;
    const { flows, limit } = query;
    const except = JSON.stringify(query.except);
    await db.upgrade();
    const heads = await db.transaction("read", () => [
      ...db.all<DueChain>(ORPHANED, except, Date.now(), JSON.stringify(flows), limit),
      ...db.all<DueChain>(QUEUED, except, JSON.stringify(queuesOf(query)), limit),
    ]);
    return chooseDue(heads, query);
  }

  prune(before: number): Promise<number> {
    return pruneChains(this.db, before);
  }

  delete(chainId: string): Promise<void> {
    return eraseChain(this.db, chainId);
  }

  async close(): Promise<void> {
    this.db.close();
  }

  private keyOf(id: string): number | undefined {
    return this.db.get<{ key: number }>("SELECT key FROM chains WHERE id = ?", id)?.key;
  }

  private texts(sql: string, ...values: Value[]): string[] {
    return this.db.all<{ data: string }>(sql, ...values).map(({ data }) => data);
  }

  private posts(chainIds: readonly string[]): StoredPost[] {
    const rows = this.db.all<StoredPost>(INBOX, JSON.stringify(chainIds));
    return rows.map(({ chainId, number, data }) => ({ chainId, number, data }));
  }

  private closeRequest(key: number, id: string): boolean {
    return this.db.run("DELETE FROM requests WHERE id = ? AND chain = ?", id, key) === 1;
  }

  private setStatus(key: number, status: ChainStatus, at: number): void {
    this.db.run("UPDATE chains SET status = ?, updated_at = ? WHERE key = ?", status, at, key);
  }

  private write(key: number, commit: Commit): "kept" | "released" {
    const { db } = this;
    const { position, snapshot, status, release } = commit;
    db.run("INSERT INTO entries VALUES ((? << 32) | ?, ?)", key, position, commit.entry);
    for (const [id, data] of commit.blobs ?? []) {
      db.run("INSERT INTO blobs VALUES ((? << 32) | ?, ?)", key, id, data);
    }
    for (const row of commit.memory ?? []) {
      if (!row.append) db.run("DELETE FROM memory WHERE chain = ? AND key = ?", key, row.key);
      db.run(
        "INSERT INTO memory VALUES (NULL, ?, ?, ?, ?)",
        key,
        row.key,
        row.value,
        Number(row.append),
      );
    }
    for (const { id, deadline, data } of commit.opened ?? []) {
      db.run("INSERT INTO requests VALUES (?, ?, ?, ?)", id, key, deadline ?? null, data);
    }
    for (const id of commit.closed ?? []) this.closeRequest(key, id);
    if (snapshot !== undefined)
      db.run("REPLACE INTO snapshots VALUES (?, ?, ?)", key, position, snapshot);
    if (status !== undefined) this.setStatus(key, status, commit.at);
    if (commit.usage) db.run(SET_USAGE, ...usageValues(commit.usage), key);
    if (commit.progressed)
      db.run("UPDATE chains SET takeovers = 0 WHERE key = ? AND takeovers > 0", key);
    const read = release && status !== undefined && isFinal(status) ? 0xffffffff : commit.read;
    if (read !== undefined) {
      db.run("DELETE FROM inbox WHERE place BETWEEN ?1 << 32 AND (?1 << 32) | ?2", key, read);
    }
    if (!release) return "kept";
    const released = db.run(
      `UPDATE chains SET token = NULL, lease_until = NULL, wake_at = ?2
        WHERE key = ?1 AND NOT EXISTS (SELECT 1 FROM inbox WHERE ${placesOf("?1")})`,
      key,
      release.wakeAt ?? null,
    );
    return released === 1 ? "released" : "kept";
  }
}
