import { loop, memoryStore, step } from "batonflow";
import { testClock } from "batonflow/testing";
import { expect, test, vi } from "vitest";
import { gate } from "../support/harness.js";
import { releasedStore } from "../support/released-store.js";
import { appFor, refusal } from "./support.js";

const asks = step("asks", (text, ctx) => ctx.ask(`Pay ${text}?`, {}));
const DELETE = { method: "DELETE" };
const labelled = (labels) => `labels=${encodeURIComponent(JSON.stringify(labels))}`;

async function withChains(options = {}, store = memoryStore()) {
  const clock = testClock({ now: Date.parse("2027-01-31T23:00Z") });
  const app = appFor({ asks }, options, { clock, store, work: false, onError() {} });
  for (const [id, owner] of Object.entries({ a: "x,y=1", b: "", c: "x,y=1" })) {
    await app.runtime.chain("asks", { id, labels: { owner } }).execute(`${id} 5%`);
    await clock.advance("1h");
  }
  const ids = async (path) => (await app.get(path)).body.map(({ id, chainId }) => chainId ?? id);
  return { ...app, ids };
}

test("listings take labels, a period and a search, and the next page keeps them", async () => {
  const { get, ids } = await withChains();
  const mine = labelled({ owner: "x,y=1" });
  expect(await ids(`/chains?${labelled({ owner: "" })}`)).toEqual(["b"]);
  const link = (await get(`/chains?${mine}&limit=1`)).headers.get("link");
  expect(await ids(`/chains${/<(.*)>/.exec(link)[1]}`)).toEqual(["a"]);
  expect(await ids("/chains?since=2027-02-01&until=2027-02-01T03:00:00%2B02:00")).toEqual(["b"]);
  expect(await ids(`/chains?until=${Date.parse("2027-02-01")}`)).toEqual(["a"]);
  expect(await ids(`/requests?${mine}`)).toEqual(["a", "c"]);
  expect(await ids("/requests?search=B+5%25")).toEqual(["b"]);
  for (const query of ["labels=owner", labelled({ owner: 7 }), "since=soon", "until=2027-02-30"]) {
    expect(await get(`/chains?${query}`), query).toMatchObject(refusal(400, "INVALID_ARGUMENT"));
  }
});

test("stats and delete", async () => {
  const { get, json, ids } = await withChains();
  expect(await json("/chains/b", DELETE)).toMatchObject({
    status: 200,
    body: { id: "b", deleted: true },
  });
  expect(await json("/chains/b", DELETE)).toMatchObject(refusal(404, "CHAIN_NOT_FOUND"));
  expect(await ids("/requests")).toEqual(["a", "c"]);
  expect((await get("/stats?by=day,status&since=2027-02-01")).body).toMatchObject([
    { day: "2027-02-01", status: "PAUSE_FOR_INPUT", chains: 1, usage: { calls: 0 } },
  ]);
  expect(await get("/stats?by=week")).toMatchObject(refusal(400, "INVALID_ARGUMENT"));
});

test("authorize hears of each new action, after the older one that it implies", async () => {
  const seen = [];
  const authorize = (_, { action, chain, labels }) => {
    seen.push([action, (chain?.labels ?? labels)?.owner]);
    return action === "cancel" || action === "list";
  };
  const { get, post, json, runtime } = await withChains({ authorize });
  await get(`/chains?${labelled({ owner: "me" })}`);
  await get(`/requests?${labelled({ owner: "you" })}`);
  const refused = [await json("/chains/a", DELETE), await get("/stats"), await post("/tick", {})];
  expect(refused.map(({ status }) => status)).toEqual([403, 403, 403]);
  expect(seen.map((each) => each.join(" ").trim())).toEqual([
    ...["list me", "list you", "cancel x,y=1", "delete x,y=1", "list", "stats", "tick"],
  ]);
  expect(await runtime.requests()).toHaveLength(3);
});

test("a store that lacks a feature gives an error, and no unfiltered page", async () => {
  const { get } = await withChains({}, releasedStore());
  expect(await get(`/chains?${labelled({ owner: "" })}`)).toMatchObject(
    refusal(500, "STORE_INCOMPATIBLE"),
  );
});

test("a tick runs what was posted, and a wake-up's id drops its repeat", async () => {
  const heard = [];
  const listens = loop(async (_, ctx) => heard.push(await ctx.waitFor("paid")), { times: 3 });
  const { post } = appFor({ listens }, {}, { work: false });
  await post("/chains", { flow: "listens", id: "a" });
  for (const [payload, id] of ["first", "first", "second"].entries()) {
    expect((await post("/chains/a/wake", { name: "paid", payload, id })).status).toBe(202);
  }
  expect((await post("/tick", { for: "1m" })).body).toEqual({ idle: true });
  expect(heard).toEqual([0, 2]);
  expect(await post("/tick", { for: "1h" })).toMatchObject(refusal(400, "INVALID_ARGUMENT"));
});

test("ticks that overlap are one tick", async () => {
  const held = gate();
  const { post, runtime } = appFor({ slow: () => held.wait() }, {}, { work: false });
  const tick = vi.spyOn(runtime, "tick");
  await post("/chains", { flow: "slow", id: "a" });
  const first = post("/tick", {});
  await held.reached;
  const second = post("/tick", {});
  await post("/tick", { for: "1h" });
  held.open();
  expect((await Promise.all([first, second])).map(({ body }) => body.idle)).toEqual([true, true]);
  expect(tick).toHaveBeenCalledOnce();
});
