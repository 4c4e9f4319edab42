import { deepStrictEqual as equal } from "node:assert";
import { ChainStatus } from "../../core/status.js";
import type { DueQuery, ListQuery } from "../../journal/index.js";
import { leased, type Rules, race, T0 } from "./support.js";

const { ERROR, FINISHED_ABNORMAL, FINISHED_NORMAL, PAUSE_FOR_WAKE_UP, READY } = ChainStatus;

export const queryRules: Rules = {
  async "chains are listed in the order of creation, filtered and in pages"(store) {
    const ids = async (query: ListQuery) => (await store.list(query)).map(({ id }) => id).join("");
    await (await leased(store, "c", "f")).rest(ERROR);
    await leased(store, "a", "g");
    await (await leased(store, "d", "g")).rest(ERROR);
    await (await leased(store, "b", "f")).rest(FINISHED_NORMAL);
    equal(await ids({}), "cadb");
    equal(await ids({ limit: 2 }), "ca");
    equal(await ids({ limit: 0 }), "");
    equal(await ids({ after: "a" }), "db");
    equal(await ids({ after: "unknown" }), "");
    equal(await ids({ newestFirst: true }), "bdac");
    equal(await ids({ newestFirst: true, after: "d", limit: 1 }), "a");
    equal(await ids({ flow: "g" }), "ad");
    equal(await ids({ status: [ERROR, READY] }), "cad");
    equal(await ids({ status: [] }), "");
    equal(await ids({ status: [ERROR], flow: "f" }), "c");
    equal(await ids({ status: [ERROR], after: "a" }), "d");
    const times = { createdAt: T0, updatedAt: T0, wakeAt: undefined };
    equal(await store.list({ limit: 1 }), [
      { id: "c", flow: "f", status: ERROR, labels: {}, ...times },
    ]);
  },

  async "a prefix is matched as plain text, and ids by their case"(store) {
    const all = ["a%1", "a_2", "ab3", "A%4", "a%😀", "a\\5", "a%\u{10ffff}6", "AB3"];
    for (const id of all) await leased(store, id);
    for (const prefix of ["a%", "a_", "a\\", "A", "a%😀", "z", ""]) {
      const found = (await store.list({ prefix })).map(({ id }) => id);
      const expected = all.filter((id) => id.startsWith(prefix));
      equal(found, expected);
    }
  },

  async "open requests are listed by id, without those past their deadline"(store) {
    const [a, b] = [await leased(store, "a", "f"), await leased(store, "b", "g")];
    await a.ask("r3", "r1");
    await b.commit({ opened: [{ id: "r2", deadline: T0 + 10, data: "r2" }] });
    equal(await store.requests({ now: T0 + 9 }), ["r1", "r2", "r3"]);
    equal(await store.requests({ now: T0 + 10 }), ["r1", "r3"]);
    equal(await store.requests({ now: T0, flow: "g" }), ["r2"]);
    equal(await store.requests({ now: T0, after: "r1", limit: 1 }), ["r2"]);
    equal(await store.requests({ now: T0, after: "r2x" }), ["r3"]);
    equal(await store.requests({ now: T0, limit: 0 }), []);
  },

  async "orphans are due first, then sleepers by their time"(store) {
    const due = (query: Partial<DueQuery>) =>
      store.due({ now: T0 + 20, flows: ["f"], except: [], limit: 10, ...query });
    await (await leased(store, "late")).rest(PAUSE_FOR_WAKE_UP, T0 + 20);
    await (await leased(store, "early")).rest(PAUSE_FOR_WAKE_UP, T0 + 10);
    await (await leased(store, "future")).rest(PAUSE_FOR_WAKE_UP, T0 + 21);
    await (await leased(store, "never")).rest(PAUSE_FOR_WAKE_UP);
    await (await leased(store, "other", "g")).rest(PAUSE_FOR_WAKE_UP, T0);
    await leased(store, "held");
    await leased(store, "orphan", "f", 0);
    equal(await due({}), ["orphan", "early", "late"]);
    equal(await due({ now: 0 }), ["orphan"]);
    equal(await due({ limit: 2 }), ["orphan", "early"]);
    equal(await due({ except: ["orphan", "early"], limit: 1 }), ["late"]);
    equal(await due({ flows: ["g"] }), ["other"]);
    equal(await due({ flows: [] }), []);
  },

  async "pruning deletes only final chains that are old enough"(store) {
    await (await leased(store, "done")).rest(FINISHED_NORMAL, undefined, T0);
    await (await leased(store, "cancelled")).rest(FINISHED_ABNORMAL, undefined, T0 + 5);
    await (await leased(store, "recent")).rest(FINISHED_NORMAL, undefined, T0 + 6);
    await (await leased(store, "failed")).rest(ERROR);
    await (await leased(store, "asleep")).rest(PAUSE_FOR_WAKE_UP);
    equal(await store.prune(T0 + 5), 2);
    const left = (await store.list({})).map(({ id }) => id);
    equal(left, ["recent", "failed", "asleep"]);
    equal(await store.entries("recent", 0, 5), ["e1", "e2"]);
    equal(await store.prune(T0 + 5), 0);
  },

  async "a pruned chain leaves nothing behind for the next of its id"(store) {
    const old = await leased(store);
    const memory = [{ key: "k", value: "v", append: true }];
    await old.commit({ blobs: [[1, "b"]], memory, snapshot: "s" });
    await old.rest(FINISHED_NORMAL);
    await store.prune(T0);
    equal(await store.head("a"), undefined);
    await leased(store);
    const { head, ...rest } = (await store.load("a")) ?? {};
    equal(head?.entries, 1);
    equal(rest, { snapshot: undefined, tail: ["e1"], memory: [], posts: [] });
    equal(await store.blobs("a", [1]), []);
  },

  async "pruning reaches every chain, however many there are"(store) {
    for (let round = 0; round < 30; round++) {
      await race(async (n) => (await leased(store, `${round}-${n}`)).rest(FINISHED_NORMAL));
    }
    equal(await store.prune(T0), 240);
    equal(await store.list({}), []);
  },
};
