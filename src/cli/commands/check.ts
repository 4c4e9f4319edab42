import type { Command } from "commander";
import { FlowError } from "../../core/errors.js";
import { ChainStatus } from "../../core/status.js";
import { toNode } from "../../engine/child.js";
import { driverOf, type Runtime } from "../../runtime/runtime.js";
import { errorJson } from "../../server/chain-json.js";
import { stepsOf, treeOf } from "../chain/tree.js";
import { Exit, usageError } from "../exit.js";
import { jsonOption, storeOption } from "../options.js";
import { type FlowModule, isFlowFile, loadFlow, nodesOf } from "../project/load-flow.js";
import { baseNameOf, flowNameOf } from "../project/origin.js";
import { runtimeOf, withStore } from "../project/runtime.js";
import { hasStore, showStore } from "../project/store.js";
import { unfinishedChains } from "../project/unfinished.js";
import { note, print, printJson } from "../terminal/output.js";
import { plural, safeJson, safeLine } from "../terminal/text.js";

interface Options {
  store?: string;
  name?: string;
  json?: boolean;
}

/** Names that the constructors give, which say nothing about whose flow it is. */
const BUILT_IN = ["condition", "until", "interval"];

function givenNames({ versions }: FlowModule): Set<string> {
  const nodes = versions.flatMap((version) => nodesOf(toNode(version, "check")));
  const names = nodes.map(({ name, kind }) => (name === kind ? undefined : name));
  return new Set(names.flatMap((name) => (name && !BUILT_IN.includes(name) ? name : [])));
}

/** `support-v2`, `support.new` and `support` have one stem. */
function stemOf(name: string): string {
  const words = name.toLowerCase().split(/[^\p{L}]+/u);
  return words.filter((word) => !/^(v|new|next|old)$/.test(word)).join("");
}

/** The stored flows that a file would replace: its own, or else those it looks like a version of. */
async function flowsToCheck(
  module: FlowModule,
  runtime: Runtime,
  options: Options,
): Promise<string[]> {
  const { store } = driverOf(runtime);
  const own = module.ownName ?? (await flowNameOf(module.file, store));
  if (module.ownName || (await store.list({ flow: own, limit: 1 })).length > 0) return [own];
  const samples = new Map<string, string>();
  for await (const { flow, id } of unfinishedChains(store)) samples.set(flow, id);
  // A new YAML file is often checked only for its mistakes, with no store in mind.
  const isDeploy = options.store !== undefined || !isFlowFile(module.file);
  if (samples.size === 1 && isDeploy) return [...samples.keys()];
  const stem = stemOf(baseNameOf(module.file));
  const named = [...samples.keys()].filter((flow) => stemOf(flow) === stem);
  if (named.length > 0) return named;
  const names = givenNames(module);
  const related: string[] = [];
  for (const [flow, id] of samples) {
    const steps = [...stepsOf(await treeOf((await runtime.open(id)).events()))];
    if (steps.some(({ segment }) => names.has(segment))) related.push(flow);
  }
  return related;
}

async function misfitOf(runtime: Runtime, id: string): Promise<FlowError | undefined> {
  const driver = driverOf(runtime);
  try {
    const loaded = await driver.load(id, {});
    if (loaded) await driver.bind(loaded);
    return undefined;
  } catch (error) {
    if (error instanceof FlowError && error.code !== "STORE_FAILED") return error;
    throw error;
  }
}

async function check(path: string, options: Options): Promise<void> {
  const module = await loadFlow(path);
  // A mistyped path must not pass for a store with nothing to break.
  if (options.store !== undefined && !hasStore(options.store)) {
    throw usageError(`There is no store at ${JSON.stringify(showStore(options.store))}.`);
  }
  await withStore(options.store, async (reader, store) => {
    const { name } = options;
    if (name !== undefined && (await store.list({ flow: name, limit: 1 })).length === 0) {
      throw usageError(`No chain has the flow ${JSON.stringify(name)}. See: batonflow list`);
    }
    const flows = name === undefined ? await flowsToCheck(module, reader, options) : [name];
    const runtime = runtimeOf(
      flows.map((name) => ({ ...module, name })),
      store,
    );
    const misfits = [];
    const unchecked = new Set<string>();
    let checked = 0;
    for await (const { id, flow, status } of unfinishedChains(store)) {
      if (!flows.includes(flow)) {
        unchecked.add(flow);
        continue;
      }
      checked++;
      const error = await misfitOf(runtime, id);
      if (error) misfits.push({ id, flow, status: ChainStatus[status], error: errorJson(error) });
    }
    if (misfits.length > 0) process.exitCode = Exit.failed;
    if (options.json) return printJson({ flows, checked, misfits });

    for (const { error } of misfits) print(safeLine(`${error.code}: ${error.message}`));
    const chains = `${plural(checked, "unfinished chain")} of ${flows.map((flow) => safeJson(flow)).join(", ")}`;
    if (checked > 0)
      print(`${safeJson(path)} can resume ${checked - misfits.length} of ${chains}.`);
    else print(`${safeJson(path)} loads, and has no unfinished chain in this store.`);
    if (checked === 0 && unchecked.size > 0) {
      note(`If it replaces one of ${safeJson([...unchecked])}, say which with --name.`);
    }
  });
}

export function define(command: Command): void {
  command
    .argument("<flow>", "the new version of a flow")
    .option("--name <name>", "the stored flow that it replaces, as list shows it")
    .addOption(storeOption())
    .addOption(jsonOption())
    .action(check);
}
