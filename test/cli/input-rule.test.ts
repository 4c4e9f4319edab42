import { loadFlow } from "batonflow/flowfile";
import { expect, test } from "vitest";
import { appFor } from "../server/support.js";
import { project } from "./project.js";

const STEP = `{ use: "./steps.mjs#count" }`;
const STEPS = `
import { step } from "batonflow";
import { z } from "zod";
export const count = step("count", { input: z.object({ n: z.number() }) }, (input) => input);`;

test.each([
  ["a loop", `{ loop: ${STEP}, times: 1 }`, { n: "x" }, true],
  ["the second member of a parallel", `{ parallel: [{ value: "1" }, ${STEP}] }`, { n: "x" }, true],
  ["an item of a forEach", `{ forEach: ${STEP} }`, [{ n: 1 }, { n: "x" }], true],
  [
    "a forEach that collects failures",
    `{ forEach: ${STEP}, onError: collect }`,
    [{ n: "x" }],
    false,
  ],
])(
  "the command and the server agree on an input that %s refuses",
  async (_, flow, input, isRefused) => {
    const { run, folder } = project({ "flow.yaml": `flow: ${flow}`, "steps.mjs": STEPS });
    const { code } = await run("run", "flow.yaml", JSON.stringify(input), "--input-format", "json");
    const { post } = appFor({ flow: await loadFlow(`${folder}/flow.yaml`) });
    const { body } = await post("/chains", { flow: "flow", input });
    expect([code, body.error?.code]).toEqual(isRefused ? [2, "INVALID_INPUT"] : [0, undefined]);
  },
);
