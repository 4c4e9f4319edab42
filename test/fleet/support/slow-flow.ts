import { appendFileSync } from "node:fs";
import { sequential, step } from "batonflow";

const log = (file: string, what: string) =>
  appendFileSync(file, `${JSON.stringify({ what, pid: process.pid, at: Date.now() })}\n`);

/** Its second step never ends in the process that ran the first. */
let ranFirst: string | undefined;

export const slow = sequential(
  step("first", (file: string) => {
    log(file, "first");
    ranFirst = file;
    return file;
  }),
  step("second", async (file) => {
    log(file, "second");
    if (ranFirst === file) await new Promise(() => {});
    return "done";
  }),
);
