import assert from "node:assert/strict";
import { ChainStatus } from "../../core/status.js";
import type { FindChainsQuery, Store } from "../../journal/index.js";
import { firstCommit, type OptionalRules, T0 } from "./support.js";

type Labels = Record<string, string>;

async function add(store: Store, id: string, labels: Labels, at = T0, flow = "f"): Promise<void> {
  const opened = [{ id: `r-${id}`, deadline: id === "late" ? T0 : undefined, data: id }];
  await store.create({ id, flow, labels }, firstCommit({ at, opened }));
}

function finder(store: Required<Store>): (query: FindChainsQuery) => Promise<string[]> {
  return async (query) => (await store.findChains(query)).map(({ id }) => id);
}

export const findChainsRules: OptionalRules = {
  async "findChains wants every label, and takes the filters of list"(store) {
    await add(store, "b", { user: "7", plan: "pro" });
    await add(store, "a", { plan: "pro", user: "7" }, T0, "g");
    await add(store, "c", { user: "7" });
    await add(store, "d", { user: "77", other: "7" });
    await add(store, "e", {});
    const find = finder(store);
    const labels = { user: "7" };
    assert.deepEqual(await store.findChains({ labels }), await store.list({ limit: 3 }));
    assert.deepEqual(await find({ labels: { user: "7", plan: "pro" } }), ["b", "a"]);
    assert.deepEqual(await find({ labels: { user: "7", plan: "free" } }), []);
    assert.deepEqual(await find({ labels, after: "b", limit: 1 }), ["a"]);
    assert.deepEqual(await find({ labels, after: "c", newestFirst: true }), ["a", "b"]);
    assert.deepEqual(await find({ labels, flow: "g" }), ["a"]);
    assert.deepEqual(await find({ labels, prefix: "c" }), ["c"]);
    assert.deepEqual(await find({ labels, status: [ChainStatus.ERROR] }), []);
  },

  async "findChains compares a label as exact text, whatever it holds"(store) {
    const long = Array.from({ length: 4000 }, (_, index) => index * 7919).join();
    const texts = [
      ...[
        "",
        "a",
        "A",
        "a ",
        "%",
        "_",
        "'",
        '"',
        '":"',
        "\\",
        "%5C",
        "\n",
        "é",
        "日本😀",
        "7",
        "07",
      ],
      ...["a\0", "a\0b", "a\\u0000", "a%u0000", "\ud800", "\ud801", "__proto__", long, `${long}!`],
    ];
    for (const [index, text] of texts.entries()) {
      await add(store, `value${index}`, { first: text, name: text });
      await add(store, `name${index}`, { [text]: "value" });
    }
    const find = finder(store);
    for (const [index, text] of texts.entries()) {
      assert.deepEqual(await find({ labels: { name: text } }), [`value${index}`]);
      assert.deepEqual(await find({ labels: { [text]: "value" } }), [`name${index}`]);
    }
  },

  async "findChains takes chains created from since, and before until"(store) {
    // Processes' clocks differ, so times need not rise in the order of creation.
    for (const [id, ms] of Object.entries({ a: 0, b: 2, c: 1, d: 3 })) {
      await add(store, id, { id }, T0 + ms);
    }
    const find = finder(store);
    assert.deepEqual(await find({ since: T0 + 1 }), ["b", "c", "d"]);
    assert.deepEqual(await find({ until: T0 + 2 }), ["a", "c"]);
    assert.deepEqual(await find({ since: T0 + 1, until: T0 + 3, newestFirst: true }), ["c", "b"]);
    assert.deepEqual(await find({ since: T0, after: "a", limit: 1 }), ["b"]);
    assert.deepEqual(await find({ since: T0 + 1, labels: { id: "a" } }), []);
  },

  async "findChains forgets the labels of a pruned chain"(store) {
    const done = firstCommit({ status: ChainStatus.FINISHED_NORMAL });
    await store.create({ id: "a", flow: "f", labels: { user: "7" } }, done);
    assert.equal(await store.prune(T0), 1);
    await add(store, "a", { user: "8" });
    assert.deepEqual(await finder(store)({ labels: { user: "7" } }), []);
  },
};

export const findRequestsRules: OptionalRules = {
  async "findRequests wants every label, and takes the filters of requests"(store) {
    await add(store, "b", { user: "7", plan: "pro" }, T0, "g");
    for (const id of ["a", "c", "late"]) await add(store, id, { user: "7" });
    await add(store, "d", { user: "8", plan: "pro" });
    const query = { now: T0, labels: { user: "7" } };
    assert.deepEqual(await store.findRequests(query), ["a", "b", "c"]);
    assert.deepEqual(await store.findRequests({ ...query, after: "r-a", limit: 1 }), ["b"]);
    assert.deepEqual(await store.findRequests({ ...query, flow: "f" }), ["a", "c"]);
    const labels = { user: "7", plan: "pro" };
    assert.deepEqual(await store.findRequests({ now: T0, labels }), ["b"]);
  },
};
