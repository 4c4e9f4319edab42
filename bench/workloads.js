import { deepStrictEqual } from "node:assert";

/** The keys of the five-way branch. The runner of key number `k` returns its input plus `k`. */
export const ROUTES = ["a", "b", "c", "d", "e"];

export const range = (length) => Array.from({ length }, (_, index) => index);

const counting = (build, size, unit) => ({
  build,
  size,
  unit,
  once: async (run) => deepStrictEqual(await run(0), size),
});

function fanOut(size) {
  const items = range(size);
  const isRight = (outputs) => outputs.length === size && outputs.every((n, at) => n === at + 1);
  return {
    build: "fanOut",
    size,
    unit: "branch",
    once: async (run) => deepStrictEqual(isRight(await run(items)), true),
  };
}

/**
 * A contender takes part in a workload by exporting the function named in `build`, which is given
 * `size` and returns `run`. `once` calls it and checks the result; the time is divided by `size`.
 * `faster` is the target against the best peer, and `flatWith` names the same work at a smaller size.
 */
export const TIMED = {
  sequence: { title: "Sequence of 100", ...counting("sequence", 100, "step"), faster: 20 },
  "loop-1k": { title: "Loop of 1,000", ...counting("loop", 1000, "round"), faster: 20 },
  "loop-10k": {
    title: "Loop of 10,000",
    ...counting("loop", 10_000, "round"),
    faster: 20,
    flatWith: "loop-1k",
  },
  "fan-out-1k": { title: "Fan-out of 1,000", ...fanOut(1000), faster: 15 },
  "fan-out-10k": {
    title: "Fan-out of 10,000",
    ...fanOut(10_000),
    faster: 15,
    flatWith: "fan-out-1k",
  },
  branch: {
    title: "Five-way branch",
    build: "branch",
    size: ROUTES.length,
    unit: "run",
    faster: 5,
    async once(run) {
      for (let n = 0; n < ROUTES.length; n++) deepStrictEqual(await run(n), n + n);
    },
  },
  stored: {
    title: "Stored sequence of 100",
    ...counting("storedSequence", 100, "step"),
    faster: 6,
    timesFloor: 3,
  },
  pause: {
    title: "Pause and resume on SQLite",
    build: "pauseAndResume",
    size: 1,
    unit: "cycle",
    faster: 4,
    // Add one, pause, add the answer, add one.
    once: async (run) => deepStrictEqual(await run(0, 40), 42),
  },
  stream: {
    title: "100,000 pieces through three levels",
    ...counting("stream", 100_000, "piece"),
    faster: 5,
  },
  agents: {
    title: "1,000 stored agent chains at once",
    build: "agentChain",
    size: 1000,
    warmUpSize: 50,
    unit: "chain",
    needsModel: true,
    limitSeconds: 60,
    async once(run, size) {
      const orders = range(size).map(String);
      const replies = await Promise.all(orders.map((order) => run(order)));
      const expected = orders.map((order) => `Order ${order} has shipped.`);
      deepStrictEqual(replies, expected);
    },
  },
};
