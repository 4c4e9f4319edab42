import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { alias } from "../../vitest.config.js";

export default defineConfig({
  root: fileURLToPath(new URL("../..", import.meta.url)),
  resolve: { alias },
  test: {
    include: ["test/models/*.test.ts"],
    globalSetup: "test/models/support/servers.ts",
    reporters: "verbose",
    testTimeout: 180_000,
  },
});
