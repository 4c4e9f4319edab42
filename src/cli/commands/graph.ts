import type { Command } from "commander";
import type { AnyChild } from "../../chain/index.js";
import { toMermaid } from "../../flowfile/mermaid.js";
import { loadFlow } from "../project/load-flow.js";
import { print, reserveStdout } from "../terminal/output.js";

export function define(command: Command): void {
  command
    .argument("<flow>", "a module whose default export is a flow, or a YAML or JSON flow file")
    .action(async (path: string) => {
      reserveStdout();
      const { versions } = await loadFlow(path);
      print(toMermaid(versions[0] as AnyChild));
    });
}
