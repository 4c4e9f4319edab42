import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { installed } from "./support/command.js";
import { freePort } from "./support/proxy.js";

test("someone who lacks a peer is told what to install", async () => {
  const cwd = mkdtempSync(join(tmpdir(), "batonflow-peers-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  cpSync(installed(""), join(cwd, "node_modules/batonflow"), { recursive: true });
  const address = `127.0.0.1:${await freePort()}`;
  const script = `
    import { postgres } from "batonflow/postgres";
    import { temporal } from "batonflow/temporal";
    const show = (error) => console.log(error.code, error.message);
    await postgres("postgres://${address}/db").list({}).catch(show);
    try { temporal({ address: "${address}" }); } catch (error) { show(error); }`;
  const env = { ...process.env, NODE_PATH: "" };
  const output = execFileSync(process.execPath, ["--input-type=module", "-e", script], {
    cwd,
    env,
  });
  expect(String(output)).toMatch(
    /^MISSING_DEPENDENCY .*npm install pg\nMISSING_DEPENDENCY .*npm install @temporalio\/client /,
  );
});
