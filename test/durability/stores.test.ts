import { memoryStore } from "batonflow";
import { storeConformance } from "batonflow/testing";
import { describe, expect, test } from "vitest";
import { STORES } from "../support/harness.js";
import { releasedStore } from "../support/released-store.js";

describe.each(STORES)("$name", ({ connect }) => {
  for (const { name, run } of storeConformance(() => connect()())) test(name, run);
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

test("a store without the optional methods passes the suite", async () => {
  for (const { run } of storeConformance(releasedStore)) await run();
});
