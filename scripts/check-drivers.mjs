// Pauses a chain under one version of Node and resumes it under another, both ways round. With
// Node 20 as one of them, that shows that each SQLite driver opens the other's files.
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pauseAndResume } from "./support/command.mjs";
import { CHECKOUT, run } from "./support/project.mjs";

const nodes = [process.execPath, process.argv[2]];
const commands = nodes.map((node) => [node, join(CHECKOUT, "dist/cli/main.js")]);

for (const [first, second] of [commands, commands.toReversed()]) {
  const folder = mkdtempSync(join(tmpdir(), "batonflow-drivers-"));
  try {
    cpSync(join(CHECKOUT, "scripts/consumer/refund.ts"), join(folder, "refund.ts"));
    pauseAndResume(folder, "refund.ts", first, second);
    const [from, to] = [first, second].map(([node]) => run(folder, node, "--version").trim());
    console.log(`ok   paused on Node ${from}, resumed on ${to}`);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
