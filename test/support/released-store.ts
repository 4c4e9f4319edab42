import { memoryStore } from "batonflow";

const METHODS =
  "create claim renew commit post inbox head load entries blobs list requests due prune close";

/** A store with only the methods that release 0.1.0 asked for. */
export function releasedStore() {
  const store = memoryStore();
  return Object.fromEntries(METHODS.split(" ").map((name) => [name, store[name].bind(store)]));
}
