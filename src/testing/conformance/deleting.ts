import assert from "node:assert/strict";
import { ChainStatus } from "../../core/status.js";
import { leased, type OptionalRules, T0 } from "./support.js";

export const deleteRules: OptionalRules = {
  async "delete erases all of one final chain, and its id starts afresh"(store) {
    const kept = await leased(store, "kept");
    await kept.rest(ChainStatus.FINISHED_NORMAL);
    const chain = await leased(store, "a");
    await chain.ask("r");
    await store.post("a", { data: "p", at: T0 });
    const memory = [{ key: "k", value: "v", append: false }];
    const status = ChainStatus.FINISHED_ABNORMAL;
    await chain.commit({ blobs: [[1, "b"]], memory, snapshot: "s", status });

    await store.delete("a");
    assert.equal(await store.head("a"), undefined);
    assert.equal(await chain.commit(), "lost");
    assert.deepEqual(await store.requests({ now: T0 }), []);
    assert.deepEqual(await store.entries("kept", 0, 9), ["e1", "e2"]);

    await leased(store, "a");
    const { head: _, ...fresh } = (await store.load("a")) ?? {};
    assert.deepEqual(fresh, { snapshot: undefined, tail: ["e1"], memory: [], posts: [] });
    assert.deepEqual(await store.blobs("a", [1]), []);
  },

  async "delete leaves an unfinished chain alone, and takes an unknown id"(store) {
    await (await leased(store)).rest(ChainStatus.ERROR);
    await store.delete("a");
    await store.delete("unknown");
    assert.deepEqual(await store.entries("a", 0, 9), ["e1", "e2"]);
  },
};
