import type { Command } from "commander";
import { ChainStatus } from "../../core/status.js";
import { chainNotFound } from "../../runtime/driver.js";
import { chainJson, toJson, usageJson } from "../../server/chain-json.js";
import { describeNext, showValue } from "../chain/report.js";
import { describeTokens, drawTree, stepsOf, treeOf } from "../chain/tree.js";
import { jsonOption, storeOption } from "../options.js";
import { withStore } from "../project/runtime.js";
import { print, printJson } from "../terminal/output.js";
import { formatTime, safeText, table } from "../terminal/text.js";

function show(id: string, options: { store?: string; json?: boolean }): Promise<void> {
  return withStore(options.store, async (runtime, store) => {
    const chain = await runtime.open(id);
    const head = await store.head(id);
    if (!head) throw chainNotFound(id);
    const { flow, labels, createdAt, updatedAt } = head;
    const tree = await treeOf(chain.events(), head.lease === "held");
    if (options.json) {
      const steps = [...stepsOf(tree)].map(({ path, status, ms, attempts, usage }) => {
        return { path, status, ms, attempts, usage: usageJson(usage) };
      });
      const state = { usage: usageJson(chain.usage), memory: toJson(chain.memory.getAll()), steps };
      return printJson({ ...chainJson(chain), flow, labels, createdAt, updatedAt, ...state });
    }
    const facts = [
      ["Chain", id],
      ["Flow", labels.file ? `${flow} (${labels.file})` : flow],
      ["Status", ChainStatus[chain.status]],
      ["Started", formatTime(createdAt)],
      ["Updated", formatTime(updatedAt)],
      ["Usage", describeTokens(chain.usage)],
    ];
    const { result, error } = chain;
    const sections = [
      table(facts.filter(([, value]) => value)),
      drawTree(tree),
      result === undefined ? [] : ["Result", showValue(result)],
      error ? [safeText(`${error.code}: ${error.message}`)] : [],
      head.lease === "held" && chain.requests.length === 0
        ? ["A process is running it."]
        : await describeNext(runtime, chain, options),
    ];
    print(sections.flatMap((lines) => (lines.length > 0 ? lines.join("\n") : [])).join("\n\n"));
  });
}

export function define(command: Command): void {
  command.argument("<id>", "the chain").addOption(storeOption()).addOption(jsonOption());
  command.action(show);
}
