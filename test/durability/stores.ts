import { join } from "node:path";
import { memoryStore } from "batonflow";
import { sqlite } from "batonflow/sqlite";
import { scratch } from "../support/harness.js";

function inMemory() {
  const store = memoryStore();
  return () => store;
}

function onDisk() {
  const file = join(scratch(), "chains.db");
  return () => sqlite(file);
}

/** For `describe.each`. `connect` makes an empty store, and gives a way for each runtime to reach it. */
export const STORES = [
  { name: "the memory store", connect: inMemory },
  { name: "SQLite", connect: onDisk },
];
