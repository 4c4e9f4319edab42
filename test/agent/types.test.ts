import { spawnSync } from "node:child_process";
import { expect, it } from "vitest";

it("types agents, routers and tools from their schemas, and the examples with them", () => {
  const tsc = ["node_modules/typescript/bin/tsc", "-p", "test/agent"];
  expect(spawnSync(process.execPath, tsc, { encoding: "utf8" })).toMatchObject({
    stdout: "",
    status: 0,
  });
});
