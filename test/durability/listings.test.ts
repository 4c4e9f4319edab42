import { forEach, step } from "batonflow";
import { testClock } from "batonflow/testing";
import { describe, expect, test } from "vitest";
import { runtimeFor, STORES } from "../support/harness.js";
import { releasedStore } from "../support/released-store.js";

const asks = step("asks", (question, ctx) => ctx.ask(question, {}));
const flows = { asks, many: forEach(asks, { concurrency: 1200 }) };
const ids = (items) => items.map(({ id, chainId }) => chainId ?? id);

describe.each(STORES)("on $name", ({ connect }) => {
  test("chains are listed by label and by when they were created", async () => {
    const clock = testClock();
    const start = clock.now();
    const runtime = runtimeFor({ flows, store: connect()(), clock });
    for (const [id, user] of Object.entries({ a: "7", b: "8", c: "7" })) {
      await runtime.chain("asks", { id, labels: { user } }).execute("Pay?");
      await clock.advance("1h");
    }
    expect(ids(await runtime.list({ labels: { user: "7" } }))).toEqual(["a", "c"]);
    expect(ids(await runtime.list({ since: new Date(start + 1) }))).toEqual(["b", "c"]);
    expect(ids(await runtime.list({ labels: { user: "7" }, until: start + 1 }))).toEqual(["a"]);
    expect(ids(await runtime.requests({ labels: { user: "7" }, search: "C" }))).toEqual(["c"]);
  });

  test("a search is only text, found in any case in a question or a chain's id", async () => {
    const runtime = runtimeFor({ flows, store: connect()() });
    const questions = [
      "100% sure?",
      "a_b",
      `it's "so"`,
      "nul\0here",
      "Оплатить ΟΔΟΣΤ 日本",
      "a\\b",
    ];
    for (const [index, question] of questions.entries()) {
      await runtime.chain("asks", { id: `Q-${index}` }).execute(question);
    }
    const found = async (search) => ids(await runtime.requests({ search }));
    for (const [index, search] of ["%", "_", `'S "`, "\0", "оплатить οδος", "\\"].entries()) {
      expect(await found(search)).toEqual([`Q-${index}`]);
    }
    expect(await found("q-1")).toEqual(["Q-1"]);
    expect(await found("question")).toEqual([]);
  });
});

test("a search pages through more requests than it reads at once", async () => {
  const runtime = runtimeFor({ flows });
  const questions = Array.from({ length: 1200 }, (_, n) => (n % 100 === 99 ? `rare ${n}` : "no"));
  await runtime.chain("many", { id: "m" }).execute(questions);
  const all = (await runtime.requests()).filter(({ question }) => question !== "no");
  const first = await runtime.requests({ search: "rare", limit: 7 });
  const rest = await runtime.requests({ search: "rare", after: first.at(-1).id });
  expect([first.length, rest.length]).toEqual([7, 5]);
  expect([...first, ...rest]).toEqual(all);
});

test("a store of the release lists and searches, and names the method that it lacks", async () => {
  const runtime = runtimeFor({ flows, store: releasedStore() });
  await runtime.chain("asks", { id: "a" }).execute("Pay?");
  expect(ids(await runtime.list({ labels: {}, since: undefined }))).toEqual(["a"]);
  expect(ids(await runtime.requests({ search: "pay" }))).toEqual(["a"]);
  await expect(runtime.list({ labels: { a: "b" } })).rejects.toThrow(/"findChains"/);
  await expect(runtime.list({ since: 0 })).rejects.toThrow(/"findChains"/);
  await expect(runtime.requests({ labels: { a: "b" } })).rejects.toThrow(/"findRequests"/);
});

test("a bad filter is refused", async () => {
  const runtime = runtimeFor({ flows });
  const labels = Object.fromEntries(Array.from({ length: 17 }, (_, n) => [n, ""]));
  await expect(runtime.list({ label: {} })).rejects.toThrow(/no option "label"/);
  await expect(runtime.list({ labels: { user: undefined } })).rejects.toThrow(/record of text/);
  await expect(runtime.list({ labels })).rejects.toThrow(/at most 16/);
  await expect(runtime.list({ since: "yesterday" })).rejects.toThrow(/since must be a Date/);
  await expect(runtime.list({ until: new Date("never") })).rejects.toThrow(/until must be/);
  await expect(runtime.requests({ search: /a/ })).rejects.toThrow(/search must be text/);
  await expect(runtime.requests({ search: "a".repeat(1001) })).rejects.toThrow(/limit of 1000/);
});
