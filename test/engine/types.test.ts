import { spawnSync } from "node:child_process";
import { expect, it } from "vitest";

it("infers types through nested flows, and refuses mismatches where they are", () => {
  const tsc = ["node_modules/typescript/bin/tsc", "-p", "test/engine"];
  expect(spawnSync(process.execPath, tsc, { encoding: "utf8" })).toMatchObject({
    stdout: "",
    status: 0,
  });
});
