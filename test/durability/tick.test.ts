import { agent, ChainStatus, loop, Runtime, sequential, step } from "batonflow";
import { scriptedModel, testClock } from "batonflow/testing";
import { describe, expect, test } from "vitest";
import { aborted, gate, runtimeFor, STORES } from "../support/harness.js";

const { ERROR, FINISHED_NORMAL, PAUSE_FOR_WAKE_UP, READY, START } = ChainStatus;
const queue = (runtime, flow, id) => runtime.chain(flow, { id }).execute(id, { wait: false });
const statuses = async (runtime) => (await runtime.list()).map(({ status }) => status);

describe.each(STORES)("on $name", ({ connect }) => {
  test("a tick runs what is due and what that makes due, and leaves no worker behind", async () => {
    const clock = testClock();
    const flows = {
      starts: step("starts", () => queue(runtime, "naps", "child").then(() => "started")),
      naps: step("naps", (_, ctx) => ctx.sleep("1h")),
    };
    const runtime = runtimeFor({ flows, store: connect()(), clock });
    await queue(runtime, "starts", "parent");
    expect(await runtime.tick({ for: "1m", concurrency: 1 })).toEqual({ idle: true });
    expect(await statuses(runtime)).toEqual([FINISHED_NORMAL, PAUSE_FOR_WAKE_UP]);
    await clock.advance("2h");
    expect(await statuses(runtime)).toEqual([FINISHED_NORMAL, PAUSE_FOR_WAKE_UP]);
    await runtime.tick();
    expect(await statuses(runtime)).toEqual([FINISHED_NORMAL, FINISHED_NORMAL]);
  });

  test("a tick whose time is up hands its chains to the next", async () => {
    const clock = testClock();
    const held = gate();
    let calls = 0;
    const slow = step("slow", (_, ctx) =>
      calls++ === 0 ? Promise.race([held.wait(), aborted(ctx.signal)]) : "done",
    );
    const runtime = runtimeFor({ flows: { slow }, store: connect()(), clock });
    for (const id of ["a", "b"]) await queue(runtime, "slow", id);
    const ticking = runtime.tick({ for: "1m", concurrency: 1, timeout: 0 });
    await held.reached;
    await clock.advance("1m");
    expect(await ticking).toEqual({ idle: false });
    expect((await statuses(runtime)).sort()).toEqual([READY, START]);
    expect(await runtime.tick()).toEqual({ idle: true });
    expect(await statuses(runtime)).toEqual([FINISHED_NORMAL, FINISHED_NORMAL]);
  });

  test("a runtime's budget is stored with each chain that has none of its own", async () => {
    const model = scriptedModel(() => ({ text: "hi", usage: { inputTokens: 5, outputTokens: 5 } }));
    const flows = {
      talks: loop(
        sequential(() => "Go", agent("writer", { model })),
        { times: 4 },
      ),
    };
    const store = connect();
    const runtime = runtimeFor({ flows, store: store(), budget: { tokens: 15 } });
    await queue(runtime, "talks", "default");
    await runtimeFor({ flows, store: store() }).tick();
    const stopped = await runtime.open("default");
    expect([stopped.status, stopped.error.code, stopped.usage.calls]).toEqual([
      ERROR,
      "BUDGET_EXCEEDED",
      2,
    ]);
    const own = runtime.chain("talks", { budget: { tokens: 100 } });
    expect(await own.execute("x")).toBe(FINISHED_NORMAL);
  });
});

test("a tick rejects when the store cannot be read", async () => {
  const store = STORES[0].connect()();
  store.due = () => Promise.reject(new Error("down"));
  await expect(runtimeFor({ store, onError() {} }).tick()).rejects.toThrow("down");
});

test("misspelt options are refused", async () => {
  expect(() => new Runtime({ budget: { tokens: 1, dollars: 2 } })).toThrow(/"dollars"/);
  expect(() => new Runtime({ budget: { cost: -1 } })).toThrow(/budget.cost/);
  await expect(runtimeFor({}).tick({ during: "1s" })).rejects.toThrow(/"during"/);
  await expect(runtimeFor({}).tick({ for: "soon" })).rejects.toThrow(/^for must be/);
});
