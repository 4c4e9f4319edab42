import { join } from "node:path";
import { expect, test } from "vitest";
import { project, ROOT } from "../cli/project.js";

test.each([
  ["branch", /second shelf\.\n.*look that order up\.\n.*Good morning/],
  ["sequence", /21\.0 °C\.\nSTEP_FAILED at sequential\/validate/],
  ["nested-chains", /workshop\/finishing\/paint\nplank > saw > glue > sand > paint/],
  ["pause-for-input", /"guest":\n.*guest = Ada\nbadge = Welcome, Ada!/s],
])("the %s example runs", async (name, output) => {
  const file = join(ROOT, `examples/basics/${name}.ts`);
  const { child, done } = project().node(join(ROOT, "node_modules/tsx/dist/cli.mjs"), file);
  child.stdin.end("Ada\n");
  expect(await done).toMatchObject({ code: 0, stdout: expect.stringMatching(output) });
});
