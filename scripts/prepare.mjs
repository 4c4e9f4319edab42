// npm runs this on install and pack, but also on every `npx batonflow` inside a checkout. A build
// there would be slow, and would empty dist under any process that is using it.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";

const isBuilt = existsSync(new URL("../dist/cli/main.js", import.meta.url));
if (process.env.npm_command !== "exec" || !isBuilt) {
  process.exitCode = spawnSync("npm run build", { shell: true, stdio: "inherit" }).status ?? 1;
}
