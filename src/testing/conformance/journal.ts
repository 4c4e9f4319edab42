import { deepStrictEqual as equal } from "node:assert";
import { ChainStatus } from "../../core/status.js";
import { firstCommit, LONG, leased, type Rules, race, T0 } from "./support.js";

export const journalRules: Rules = {
  async "a missing chain reads as nothing, and takes no write"(store) {
    const lease = { chainId: "none", token: "t" };
    equal(await store.head("none"), undefined);
    equal(await store.load("none"), undefined);
    equal(await store.entries("none", 0, 10), []);
    equal(await store.blobs("none", [1]), []);
    equal(await store.inbox(["none"]), []);
    equal(await store.claim(lease, LONG), undefined);
    equal(await store.renew([lease], LONG), ["none"]);
    equal(await store.commit(lease, firstCommit()), "lost");
    equal(await store.post("none", { data: "p", at: T0 }), false);
  },

  async "a new chain holds its first commit, and without a lease is due at once"(store) {
    const memory = [{ key: "k", value: "v", append: false }];
    const chain = { id: "a", flow: "f", labels: { team: "blue" } };
    equal(await store.create(chain, firstCommit({ memory, blobs: [[1, "b"]] })), true);
    const times = { createdAt: T0, updatedAt: T0, wakeAt: T0 };
    const state = { status: ChainStatus.READY, entries: 1, lease: "none", unread: false };
    const head = { ...chain, ...times, ...state };
    equal(await store.head("a"), head);
    equal(await store.load("a"), { head, snapshot: undefined, tail: ["e1"], memory, posts: [] });
    equal(await store.blobs("a", [1]), [[1, "b"]]);
    equal(await store.due({ now: T0, flows: ["f"], except: [], limit: 5 }), ["a"]);
  },

  async "of racing creations of one id, exactly one is stored"(store) {
    const created = await race((n) =>
      store.create({ id: "a", flow: `f${n}`, labels: {} }, firstCommit({ entry: `e${n}` })),
    );
    const winner = created.indexOf(true);
    equal(created.filter(Boolean).length, 1);
    equal((await store.head("a"))?.flow, `f${winner}`);
    equal(await store.entries("a", 0, 10), [`e${winner}`]);
  },

  async "entries are read in order, a page at a time, and belong to one chain"(store) {
    const [a, b] = [await leased(store, "a"), await leased(store, "b")];
    for (let n = 0; n < 11; n++) equal(await a.commit(), "kept");
    await b.commit({ entry: "other" });
    equal(await store.entries("a", 8, 3), ["e9", "e10", "e11"]);
    equal(await store.entries("a", 11, 100), ["e12"]);
    equal(await store.entries("a", 12, 100), []);
    equal(await store.entries("b", 0, 100), ["e1", "other"]);
    equal((await store.head("a"))?.entries, 12);
  },

  async "a snapshot shortens the tail, and leaves the journal whole"(store) {
    const a = await leased(store);
    await a.commit({ snapshot: "s2" });
    await a.commit({ snapshot: "s3" });
    equal((await store.load("a"))?.tail, []);
    await a.commit();
    const { snapshot, tail } = (await store.load("a")) ?? {};
    equal([snapshot, tail], ["s3", ["e4"]]);
    equal(await store.entries("a", 0, 10), ["e1", "e2", "e3", "e4"]);
  },

  async "blobs are found by chain and number"(store) {
    const [a, b] = [await leased(store, "a"), await leased(store, "b")];
    await a.commit({ blobs: [1, 2, 3].map((id) => [id, `a${id}`]) });
    await b.commit({ blobs: [[1, "b1"]] });
    equal(Object.fromEntries(await store.blobs("a", [3, 1, 9])), { 1: "a1", 3: "a3" });
    equal(await store.blobs("b", [1, 2]), [[1, "b1"]]);
    equal(await store.blobs("a", []), []);
  },

  async "a memory row adds to its key or replaces it, also within one commit"(store) {
    const a = await leased(store);
    const set = (key: string, value: string) => ({ key, value, append: false });
    const add = (key: string, value: string) => ({ key, value, append: true });
    await a.commit({ memory: [add("x", "1"), set("y", "2"), add("z", "3")] });
    await a.commit({ memory: [add("x", "4"), add("y", "5"), set("y", "6"), add("y", "7")] });
    await a.commit({ memory: [set("z", "8"), set("z", "9")] });
    const rows = (await store.load("a"))?.memory ?? [];
    const of = (key: string) => rows.filter((row) => row.key === key);
    equal(of("x"), [add("x", "1"), add("x", "4")]);
    equal(of("y"), [set("y", "6"), add("y", "7")]);
    equal(of("z"), [set("z", "9")]);
  },

  async "a commit with a status sets it and its time, and others leave both"(store) {
    const a = await leased(store);
    await a.commit({ status: ChainStatus.START, at: T0 + 1 });
    await a.commit({ at: T0 + 2, durable: true });
    const { status, createdAt, updatedAt } = (await store.head("a")) ?? {};
    equal([status, createdAt, updatedAt], [ChainStatus.START, T0, T0 + 1]);
  },

  async "text comes back exactly, whatever it holds and however long"(store) {
    const odd = `'"\\%_;-- $1 ? {a,b} \n\t é 日本語 😀 \uffff `;
    const long = odd.repeat(30_000);
    const labels = { [odd]: odd };
    const memory = [{ key: odd, value: long, append: false }];
    const first = firstCommit({ entry: long, blobs: [[1, long]], memory });
    await store.create({ id: odd, flow: odd, labels }, first);
    await store.post(odd, { data: odd, at: T0 });
    const loaded = await store.load(odd);
    equal([loaded?.head.id, loaded?.head.flow, loaded?.head.labels], [odd, odd, labels]);
    equal([loaded?.tail, loaded?.memory], [[long], memory]);
    equal(await store.blobs(odd, [1]), [[1, long]]);
    equal((await store.inbox([odd]))[0]?.data, odd);
    equal(await store.due({ now: T0, flows: [odd], except: [], limit: 1 }), [odd]);
    equal(await store.due({ now: T0, flows: [odd], except: [odd], limit: 1 }), []);
  },

  async "one commit may hold thousands of rows"(store) {
    const a = await leased(store);
    const ids = Array.from({ length: 3000 }, (_, n) => n + 1);
    await a.commit({
      blobs: ids.map((id) => [id, `b${id}`]),
      memory: ids.map((id) => ({ key: "k", value: `${id}`, append: true })),
      opened: ids.map((id) => ({ id: `r${id}`, deadline: undefined, data: `${id}` })),
    });
    equal((await store.blobs("a", ids)).length, ids.length);
    equal((await store.requests({ now: T0 })).length, ids.length);
    const rows = (await store.load("a"))?.memory.map(({ value }) => Number(value));
    equal(rows, ids);
  },
};
