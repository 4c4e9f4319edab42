// Decides which models the suite runs on, and starts their servers.
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { launch, type Process, until } from "../../fleet/support/processes.js";
import { freePort } from "../../fleet/support/proxy.js";
import { CONTEXT, modelfileFor, tinyModel } from "./tiny-model.js";

export interface Target {
  title: string;
  /** The arguments of `model()`. */
  name: string;
  options?: { baseURL: string; apiKey: string; api?: "responses" };
  /** In tokens, if it is known. */
  context?: number;
  /** The server does not hold a reply to its schema, which the tiny model depends on. */
  ignoresSchemas?: boolean;
}

declare module "vitest" {
  interface ProvidedContext {
    targets: Target[];
  }
}

/** The builds that docs/models.md names. */
const BUILDS = { "llama-server": "llama.cpp=9222=cpu*", ollama: "ollama=0.24.0=cpu*" };
const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "batonflow");

function install(program: keyof typeof BUILDS): string {
  const prefix = join(CACHE, BUILDS[program].split("=", 2).join("-"));
  const path = join(prefix, "bin", program);
  if (existsSync(path)) return path;
  const from = ["--override-channels", "--channel", "conda-forge", BUILDS[program]];
  try {
    execFileSync("micromamba", ["create", "--yes", "--quiet", "--prefix", prefix, ...from]);
  } catch (cause) {
    const advice = "Install micromamba, or set BATONFLOW_MODEL to check a model of your own.";
    throw new Error(`micromamba could not install ${BUILDS[program]}. ${advice}`, { cause });
  }
  return path;
}

const started: Process[] = [];

async function start(program: string, args: string[], env: NodeJS.ProcessEnv, probe: string) {
  // Ollama stops its runners on SIGTERM, and would leave them behind on SIGKILL.
  const server = launch(program, args, { env, fatal: "SIGTERM" });
  started.push(server);
  await until(`${program} to start`, async () => {
    if (!server.isRunning()) throw new Error(`${program} did not start:\n${server.output()}`);
    return (await fetch(probe).catch(() => undefined))?.ok;
  });
}

async function startLlamaCpp(folder: string, file: string): Promise<string> {
  const program = install("llama-server");
  const port = await freePort();
  const place = `--host 127.0.0.1 --port ${port} --offline --no-ui`;
  const size = `--ctx-size ${CONTEXT} --parallel 1 --threads 1 --cache-ram 0`;
  const args = ["--model", file, ...`${place} ${size}`.split(" ")];
  await start(program, args, { HOME: folder }, `http://127.0.0.1:${port}/health`);
  return `http://127.0.0.1:${port}/v1`;
}

async function startOllama(folder: string, file: string): Promise<string> {
  const program = install("ollama");
  const host = `127.0.0.1:${await freePort()}`;
  const env = {
    HOME: folder,
    OLLAMA_HOST: host,
    OLLAMA_NO_CLOUD: "1",
    OLLAMA_CONTEXT_LENGTH: `${CONTEXT}`,
  };
  await start(program, ["serve"], env, `http://${host}/api/version`);
  const modelfile = join(folder, "Modelfile");
  writeFileSync(modelfile, modelfileFor(file));
  execFileSync(program, ["create", "tiny", "--file", modelfile], { env, stdio: "pipe" });
  return `http://${host}/v1`;
}

async function localTargets(folder: string): Promise<Target[]> {
  const file = join(folder, "tiny.gguf");
  writeFileSync(file, tinyModel());
  const llamaCpp = { baseURL: await startLlamaCpp(folder, file), apiKey: "unused" };
  const ollama = { baseURL: await startOllama(folder, file), apiKey: "unused" };
  const targets: Target[] = [
    { title: "llama.cpp", name: "compatible/tiny", options: llamaCpp },
    { title: "llama.cpp as openai", name: "openai/tiny", options: llamaCpp },
    {
      title: "llama.cpp as anthropic",
      name: "anthropic/tiny",
      options: llamaCpp,
      ignoresSchemas: true,
    },
    { title: "Ollama", name: "ollama/tiny", options: ollama },
    { title: "Ollama as openai", name: "openai/tiny", options: ollama },
    // Over this API nothing shows that Ollama has cut a prompt.
    {
      title: "Ollama by Responses",
      name: "openai/tiny",
      options: { ...ollama, api: "responses" },
      context: undefined,
    },
  ];
  return targets.map((target) => ({ context: CONTEXT, ...target }));
}

export default async function setup({ provide }: TestProject) {
  const { BATONFLOW_MODEL: name, BATONFLOW_MODEL_CONTEXT: context } = process.env;
  if (name)
    return provide("targets", [{ title: name, name, context: Number(context) || undefined }]);
  const folder = mkdtempSync(join(tmpdir(), "batonflow-models-"));
  const stop = async () => {
    await Promise.all(started.map((server) => server.kill()));
    rmSync(folder, { recursive: true, force: true });
  };
  try {
    provide("targets", await localTargets(folder));
  } catch (error) {
    await stop();
    throw error;
  }
  return stop;
}
