import { defineConfig } from "vitest/config";

/** No aliases: these tests use the built package, which run.ts installs beside the Temporal SDK. */
export default defineConfig({
  test: {
    fileParallelism: false,
    testTimeout: 120_000,
    hookTimeout: 300_000,
    expect: { poll: { timeout: 90_000, interval: 50 } },
  },
});
