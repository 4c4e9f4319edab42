import assert from "node:assert/strict";
import { cpSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { run } from "./project.mjs";

/** Bundles scripts/consumer/service.mjs in `project`, and runs it there and in a folder of its own. */
export function checkBundle(project, format) {
  const name = format === "esm" ? "bundle.mjs" : "bundle.cjs";
  buildSync({
    absWorkingDir: project,
    entryPoints: ["service.mjs"],
    outfile: name,
    bundle: true,
    platform: "node",
    format,
    logLevel: "error",
  });
  const act = (folder, action) =>
    run(folder, process.execPath, name, action, `${format}.db`).trim();
  assert.equal(act(project, "pause"), "PAUSE_FOR_INPUT");
  assert.equal(act(project, "resume"), "Refunded mug");
  assert.equal(act(project, "studio"), "script 200");

  const alone = mkdtempSync(`${project}-alone-`);
  cpSync(join(project, name), join(alone, name));
  assert.equal(act(alone, "providers"), "openai anthropic google compatible");
  assert.match(act(alone, "studio"), /keep batonflow external/);
}
