import { basename, parse } from "node:path";
import { nodeIn, type StepBody, toFlow, toNode } from "../../chain/index.js";
import { step } from "../../flow/index.js";
import { compileFile } from "../file.js";
import { BROKEN, type Builder } from "../site.js";
import { withOptions } from "./wrap.js";

const fromFile: Builder<"use"> = async (draft) => {
  const { main, site } = draft;
  const { trail } = site.file;
  const path = site.project.locate(main, String(main.data), site.file.path);
  if (path === undefined) return BROKEN;
  if (trail.includes(path)) {
    const circle = [...trail.slice(trail.indexOf(path)), path].map((file) => basename(file));
    const advice = 'Repeat steps with "loop" or "graph".';
    return main.report(`A file cannot use itself: ${circle.join(" uses ")}. ${advice}`) ?? BROKEN;
  }
  // The file may end a loop only of its own, so that it is as valid here as alone.
  const { flow, output } = await compileFile(path, { ...site, loop: undefined }, parse(path).name);
  return { flow: withOptions(flow, draft), output };
};

const fromModule: Builder<"use"> = async (draft) => {
  const { main, spec, site, options } = draft;
  const exported = await site.project.import(main, site.file.path);
  if (!exported) return BROKEN;
  const { name, value } = exported;
  if (typeof value === "function" && !nodeIn(value)) {
    return { flow: step(spec.name ?? name, options, value as StepBody), output: {} };
  }
  const node = toNode(value, '"use"');
  return { flow: withOptions(toFlow({ ...node, name: node.name ?? name }), draft), output: {} };
};

export const use: Builder<"use"> = (draft) => {
  // Code may call ctx.exitLoop.
  if (draft.site.loop) draft.site.loop.exits = true;
  return /\.(ya?ml|json)$/i.test(String(draft.main.data)) ? fromFile(draft) : fromModule(draft);
};
