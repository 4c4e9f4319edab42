import { z } from "zod";
import { Message } from "../core/message.js";
import { isPlainObject } from "../core/plain.js";
import { Prompt } from "../core/prompt.js";
import { sequential, step } from "../flow/index.js";
import { checkMap } from "./check.js";
import { compileServers } from "./servers.js";
import { type AnyFlow, BROKEN, type Built, type Site } from "./site.js";
import { Value } from "./source.js";
import { FILE } from "./syntax.js";
import { compileType } from "./types.js";
import { toData } from "./variables.js";

function withoutExtensions(at: Value): Value {
  const members = new Map([...at.members].filter(([key]) => !key.startsWith("x-")));
  return new Value(at.source, at.data, at.start, at.end, members);
}

function checkInput(schema: z.ZodType): AnyFlow {
  const asText = (given: unknown): unknown =>
    given instanceof Message || given instanceof Prompt ? toData(given) : given;
  return step("input", { input: z.preprocess(asText, schema) }, (input) => input);
}

/** Compiles the flow file at `path`, where `outer` says: at the root, or in a `use`. */
export async function compileFile(path: string, outer: Site, spareName?: string): Promise<Built> {
  const { project } = outer;
  const at = project.read(path);
  if (!at) return BROKEN;
  project.charge(at, 0, at.source.text.length);
  if (!isPlainObject(at.data)) {
    return at.report('A flow file is a map with the key "flow", which holds its steps.') ?? BROKEN;
  }
  const spec = checkMap(withoutExtensions(at), FILE, "A flow file");
  for (const key of spec.memory ?? []) project.remember(key, {});
  const declared = at.get("input");
  const type = declared && compileType(declared, "keep");
  const input = type?.known ?? outer.input;
  project.chainInput ??= input;

  const file = {
    path,
    trail: [...outer.file.trail, path],
    model: spec.model ? { at: at.get("model") as Value, path } : outer.file.model,
    servers: compileServers(spec.mcp && at.get("mcp"), path),
  };
  const { flows, output } = await compileList(at.get("flow"), { ...outer, file, input });
  // Always a list, so that a second step can be added without changing the path of the first.
  const flow = sequential(type ? [checkInput(type.schema), ...flows] : flows);
  const name = spec.name ?? spareName;
  return { flow: name === undefined ? flow : flow.named(name), output };
}

/** Compiles the steps of a list, or a lone step, each with the output of the one before. */
export async function compileList(
  at: Value | undefined,
  site: Site,
): Promise<{ flows: AnyFlow[]; output: Site["input"] }> {
  const flows: AnyFlow[] = [];
  let output = site.input;
  for (const item of at && Array.isArray(at.data) ? at.items : [at]) {
    const built = await site.compile(item, { input: output });
    flows.push(built.flow);
    output = built.output;
  }
  return { flows, output };
}
