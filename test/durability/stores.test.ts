import { join } from "node:path";
import { memoryStore } from "batonflow";
import { sqlite } from "batonflow/sqlite";
import { storeConformance } from "batonflow/testing";
import { describe, expect, test } from "vitest";
import { scratch } from "../support/harness.js";

describe.each([
  { name: "the memory store", open: memoryStore },
  { name: "SQLite", open: () => sqlite(join(scratch(), "chains.db")) },
])("$name", ({ open }) => {
  for (const { name, run } of storeConformance(open)) test(name, run);
});

test("the suite catches a store that does not check its tokens", async () => {
  const careless = () => {
    const store = memoryStore();
    const commit = store.commit.bind(store);
    store.commit = async (...args) =>
      (await commit(...args)) === "released" ? "released" : "kept";
    return store;
  };
  const rule = storeConformance(careless).find(({ name }) => name.includes("taken over"));
  await expect(rule.run()).rejects.toThrow(/lost/);
});
