// Installs the package outside the checkout, from its archive and from git, and uses it as a
// newcomer would. The archive holds the last build; git installs the last commit.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { expectExit, pauseAndResume } from "./support/command.mjs";
import { CHECKOUT, installedBytes, newProject, pack, run } from "./support/project.mjs";

const MOST_MEGABYTES = 66;

const tool = (name) => join(CHECKOUT, "node_modules/.bin", name);
const commandIn = (project) => [join(project, "node_modules/.bin/batonflow")];

async function check(title, work) {
  try {
    const figure = await work();
    console.log(`ok   ${title}${figure ? `: ${figure}` : ""}`);
  } catch (error) {
    console.log(`FAIL ${title}\n${error.message}`);
    process.exitCode = 1;
  }
}

function checkSize(project) {
  const megabytes = installedBytes(project) / 2 ** 20;
  assert.ok(megabytes < MOST_MEGABYTES, `It takes ${megabytes.toFixed(1)} MB.`);
  return `${megabytes.toFixed(1)} MB`;
}

async function checkStudio(project) {
  const args = ["serve", "refund.ts", "--port", "0", "--store", "chains.db"];
  const stdio = ["ignore", "pipe", "inherit"];
  const server = spawn(commandIn(project)[0], args, { cwd: project, stdio });
  const exited = once(server, "exit");
  try {
    const [line] = await Promise.race([once(createInterface(server.stdout), "line"), exited]);
    const url = String(line).match(/http:\S+/)?.[0];
    assert.ok(url, `The server gave no address, but: ${line}`);
    const get = async (path) => {
      const response = await fetch(new URL(path, url));
      assert.equal(response.status, 200, `GET ${path} answered ${response.status}.`);
      return response.text();
    };
    assert.match(await get("api/flows"), /refund/);
    const assets = (await get("./")).match(/(?<=")[^"]*assets\/[^"]+/g) ?? [];
    assert.ok(
      assets.some((path) => path.endsWith(".js")),
      "The page loads no script.",
    );
    await Promise.all(assets.map(get));
  } finally {
    server.kill();
    await exited;
  }
}

async function checkInstall(source, project) {
  cpSync(join(CHECKOUT, "scripts/consumer"), project, { recursive: true });
  const command = commandIn(project);
  const node = (file) => run(project, process.execPath, file).trim();
  const types = ["--noEmit", "--strict", "--module", "nodenext", "--target", "es2023"];
  const nodeTypes = ["--typeRoots", join(CHECKOUT, "node_modules/@types"), "--types", "node"];
  const checks = {
    "size on disk": () => checkSize(project),
    "every subpath works": () => node("library.mjs"),
    "a missing peer says what to install": () => node("missing-peers.mjs"),
    "require works": () => assert.equal(node("require.cjs"), "42"),
    "the types need no optional peer": () =>
      run(project, tool("tsc"), ...types, ...nodeTypes, "types.mts"),
    "the command runs a .ts flow": () => pauseAndResume(project, "refund.ts", command),
    "the command runs a flow file": () => pauseAndResume(project, "refund.yaml", command),
    "the Studio is served": () => checkStudio(project),
    "init writes a project": () => void expectExit(0, project, [...command, "init", "fresh"]),
    'the command runs a .ts flow under "type": "module"'() {
      run(project, "npm", "pkg", "set", "type=module");
      pauseAndResume(project, "refund.ts", command);
    },
  };
  for (const [title, work] of Object.entries(checks)) await check(`${source}: ${title}`, work);
}

const folder = mkdtempSync(join(tmpdir(), "batonflow-package-"));
try {
  const archive = pack(folder);
  await check("publint", () => void run(folder, tool("publint"), "run", archive, "--strict"));
  await check("arethetypeswrong", () => {
    run(folder, tool("attw"), archive, "--profile", "esm-only", "--no-definitely-typed");
  });
  await checkInstall("npm pack", newProject(join(folder, "archive"), [archive]));
  await checkInstall("git", newProject(join(folder, "git"), [`git+${pathToFileURL(CHECKOUT)}`]));
} finally {
  rmSync(folder, { recursive: true, force: true });
}
