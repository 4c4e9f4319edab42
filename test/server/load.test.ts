import { join } from "node:path";
import { sqlite } from "batonflow/sqlite";
import { expect, test } from "vitest";
import { scratch } from "../support/harness.js";
import { eventsOf, refundFlow, serverFor } from "./support.js";

const range = (length) => Array.from({ length }, (_, index) => index);

test("of ten racing answers through two servers, one is accepted", async () => {
  const file = join(scratch(), "chains.db");
  const { flow, paid } = refundFlow();
  const start = () => serverFor({ refund: flow }, {}, { store: sqlite(file) });
  const servers = [await start(), await start()];
  for (const round of range(10)) {
    const request = await servers[0].paused(`c${round}`, round);
    const replies = await Promise.all(
      range(10).map((by) => {
        const answer = { request, variables: { approved: true }, by: `${by}` };
        return servers[by % 2].post(`/chains/c${round}/resume`, answer);
      }),
    );
    const outcomes = replies.map(({ status, body }) => `${status} ${body.error?.code ?? ""}`);
    expect(outcomes.toSorted()).toEqual(["202 ", ...Array(9).fill("409 STALE_ANSWER")]);
    await servers[1].until(`c${round}`, "FINISHED_NORMAL");
    const { by } = (await servers[1].get(`/chains/c${round}/requests/${request}`)).body;
    expect(by).toBe(`${outcomes.indexOf("202 ")}`);
  }
  expect(paid).toEqual(range(10));
});

test("1,000 chains with 200 live streams lose and repeat nothing", {
  timeout: 240_000,
}, async () => {
  const { flow, paid } = refundFlow();
  const store = sqlite(join(scratch(), "chains.db"));
  const { post, get, raw } = await serverFor({ refund: flow }, {}, { store });
  const inTwenties = async (items, work) => {
    const queue = items.values();
    await Promise.all(
      range(20).map(async () => {
        for (const item of queue) await work(item);
      }),
    );
  };
  const read = async (response, n) => {
    const seen = [];
    for await (const { id } of eventsOf(response)) {
      // Half of the readers lose their connection in the middle.
      if (seen.push(id) === 5 && n % 10 === 0) break;
    }
    const rest = await raw(`/chains/c${n}/events`, { headers: { "last-event-id": seen.at(-1) } });
    if (rest.status === 200) for await (const { id } of eventsOf(rest)) seen.push(id);
    return { n, seen };
  };

  const streams = [];
  await inTwenties(range(1000), async (n) => {
    const { status } = await post("/chains", { flow: "refund", id: `c${n}`, input: { total: n } });
    expect(status).toBe(202);
    if (n % 5 === 0) streams.push(read(await raw(`/chains/c${n}/events`), n));
  });
  const all = async (path) => (await get(`${path}limit=1000`)).body;
  const slowly = { timeout: 100_000, interval: 200 };
  await expect.poll(() => all("/chains?status=PAUSE_FOR_INPUT&"), slowly).toHaveLength(1000);
  await inTwenties(await all("/requests?"), async ({ id, chainId }) => {
    const answer = { request: id, variables: { approved: true } };
    expect((await post(`/chains/${chainId}/resume`, answer)).status).toBe(202);
  });
  await expect.poll(() => all("/chains?status=FINISHED_NORMAL&"), slowly).toHaveLength(1000);

  expect(streams).toHaveLength(200);
  for (const { n, seen } of await Promise.all(streams)) {
    const { seq } = (await get(`/chains/c${n}`)).body;
    expect(seen).toEqual(range(seq).map((index) => index + 1));
  }
  expect(paid.toSorted((a, b) => a - b)).toEqual(range(1000));
});
