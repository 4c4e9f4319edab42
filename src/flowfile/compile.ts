import type { StepOptions } from "../chain/index.js";
import { FlowError } from "../core/errors.js";
import { sequential } from "../flow/index.js";
import { checkMap, kindOf } from "./check.js";
import { compileList } from "./file.js";
import { BROKEN, type Builder, type Built, type Draft, type Site } from "./site.js";
import type { Value } from "./source.js";
import * as agents from "./steps/agents.js";
import * as composites from "./steps/composites.js";
import { graph } from "./steps/graph.js";
import * as leaves from "./steps/leaves.js";
import { use } from "./steps/use.js";
import { KINDS, type Kind } from "./syntax.js";
import { compileFields } from "./types.js";
import { memberOf } from "./variables.js";

const BUILDERS: { [K in Kind]: Builder<K> } = { ...agents, ...leaves, ...composites, graph, use };

/** These are the keys of a question or a wait, whose `timeout` is its deadline. */
const WAITS: readonly Kind[] = ["ask", "waitFor"];

function optionsOf({ at, spec, site }: Pick<Draft<"value">, "at" | "spec" | "site">): StepOptions {
  const { saveAs, retry, timeout, atMostOnce } = spec;
  const declared = at.get("parameters");
  if (!declared) return { saveAs, retry, timeout, atMostOnce };
  const { fields, known } = compileFields(declared);
  for (const key of Object.keys(fields)) site.project.remember(key, memberOf(known, key));
  return { saveAs, retry, timeout, atMostOnce, parameters: fields };
}

async function compileMap<K extends Kind>(at: Value, kind: K, site: Site): Promise<Built> {
  const { project } = site;
  const before = project.problems.count;
  const spec = checkMap(at, KINDS[kind], `This ${kind}`) as Draft<"value">["spec"];
  const options = optionsOf({ at, spec, site });
  if (WAITS.includes(kind)) options.timeout = undefined;
  // It is compiled after its step, whose output it is checked against.
  const undoAt = at.get("undo");
  let undo = BROKEN;
  if (undoAt) options.undo = (output, ctx) => ctx.run(undo.flow, output);
  const scope = { subject: "input", value: site.input, later: project.later };
  const draft = { at, main: at.get(kind), spec, site, scope, name: spec.name ?? kind, options };
  try {
    const built = kind in spec ? await BUILDERS[kind](draft as Draft<K>) : BROKEN;
    if (undoAt) undo = await site.compile(undoAt, { input: built.output });
    return built;
  } catch (error) {
    if (!(error instanceof FlowError) || error.problems) throw error;
    // A constructor may only be refusing the gap that an earlier mistake left.
    if (project.problems.count === before) at.report(error.message);
    return BROKEN;
  }
}

/** Counts what a step that cannot be read would have saved, so that its readers are not blamed. */
function rememberWithin(at: Value, site: Site): void {
  for (const [key, member] of at.members) {
    if (key === "saveAs") site.project.remember(String(member.data), {});
    else rememberWithin(member, site);
  }
}

/** Compiles a step, or a list of steps, to the ordinary constructors. */
export async function compileStep(at: Value | undefined, site: Site): Promise<Built> {
  if (!at) return BROKEN;
  site.project.charge(at, 1, 0);
  if (Array.isArray(at.data)) {
    const { flows, output } = await compileList(at, site);
    return { flow: sequential(flows), output };
  }
  const kind = kindOf(at);
  const built = kind ? await compileMap(at, kind, site) : BROKEN;
  const saveAs = at.get("saveAs")?.data;
  if (typeof saveAs === "string") site.project.remember(saveAs, built.output);
  if (built === BROKEN) rememberWithin(at, site);
  return built;
}
