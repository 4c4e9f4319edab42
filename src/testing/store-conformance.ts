import type { Store } from "../journal/index.js";
import { inboxRules } from "./conformance/inbox.js";
import { journalRules } from "./conformance/journal.js";
import { leaseRules } from "./conformance/leases.js";
import { queryRules } from "./conformance/queries.js";

/**
 * The rules that every `Store` must keep, as tests for any framework. `openEmpty` is called once for
 * each, and its store is closed afterwards. `run` rejects if the store breaks the rule.
 */
export function storeConformance(
  openEmpty: () => Store | Promise<Store>,
): { name: string; run: () => Promise<void> }[] {
  const rules = { ...journalRules, ...leaseRules, ...inboxRules, ...queryRules };
  return Object.entries(rules).map(([name, rule]) => ({
    name,
    async run() {
      const store = await openEmpty();
      try {
        await rule(store);
      } finally {
        await store.close();
      }
    },
  }));
}
