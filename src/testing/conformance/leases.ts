import { deepStrictEqual as equal } from "node:assert";
import { ChainStatus } from "../../core/status.js";
import { LONG, leased, type Rules, race, T0 } from "./support.js";

const second = { chainId: "a", token: "second" };

export const leaseRules: Rules = {
  async "a held lease cannot be claimed"(store) {
    const a = await leased(store);
    equal((await store.head("a"))?.lease, "held");
    equal(await store.claim(second, LONG), undefined);
    equal(await a.commit(), "kept");
  },

  async "of racing claims, exactly one wins"(store) {
    await leased(store, "a", "f", 0);
    const claims = await race((n) => store.claim({ chainId: "a", token: `t${n}` }, LONG));
    const won = claims.flatMap((claim) => (claim ? [[claim.takeovers, claim.head.lease]] : []));
    equal(won, [[1, "held"]]);
  },

  async "an expired lease still writes and renews, until it is taken"(store) {
    const a = await leased(store, "a", "f", 0);
    equal((await store.head("a"))?.lease, "expired");
    equal(await a.commit(), "kept");
    equal(await store.renew([a.lease], LONG), []);
    equal(await store.claim(second, LONG), undefined);
  },

  async "a lease that was taken over writes nothing at all"(store) {
    const a = await leased(store);
    await a.ask("r1");
    await store.post("a", { data: "p", at: T0 });
    await store.renew([a.lease], 0);
    await store.claim(second, LONG);
    const before = await store.load("a");
    equal(await a.commit(), "lost");
    const everything = await a.commit({
      blobs: [[1, "b"]],
      memory: [{ key: "k", value: "v", append: false }],
      opened: [{ id: "r2", deadline: undefined, data: "r2" }],
      closed: ["r1"],
      read: before?.posts[0]?.number,
      snapshot: "s",
      status: ChainStatus.FINISHED_NORMAL,
      release: { wakeAt: undefined },
    });
    equal(everything, "lost");
    equal(await store.renew([a.lease], 0), ["a"]);
    equal(await store.load("a"), before);
    equal(await store.blobs("a", [1]), []);
    equal(await store.requests({ now: T0 }), ["r1"]);
    equal(await a.commit({}, second), "kept");
  },

  async "renewing names just the leases that are lost"(store) {
    const [a, b] = [await leased(store, "a"), await leased(store, "b")];
    await a.rest(ChainStatus.ERROR);
    equal(await store.renew([a.lease, b.lease], LONG), ["a"]);
    equal((await store.head("a"))?.lease, "none");
    equal(await store.renew([], LONG), []);
  },

  async "a release stores the wake time and ends the token"(store) {
    const a = await leased(store);
    equal(await a.rest(ChainStatus.PAUSE_FOR_WAKE_UP, 4e15), "released");
    const { lease, wakeAt, status } = (await store.head("a")) ?? {};
    equal([lease, wakeAt, status], ["none", 4e15, ChainStatus.PAUSE_FOR_WAKE_UP]);
    equal(await a.commit(), "lost");
    const claimed = await store.claim(second, LONG);
    equal([claimed?.takeovers, claimed?.head.entries], [0, 2]);
  },

  async "takeovers are counted until a commit shows progress"(store) {
    const a = await leased(store, "a", "f", 0);
    equal((await store.claim(second, 0))?.takeovers, 1);
    await a.commit({}, second);
    equal((await store.claim(second, 0))?.takeovers, 2);
    await a.commit({ progressed: true }, second);
    equal((await store.claim(second, 0))?.takeovers, 1);
  },
};
