import { fsyncSync, openSync } from "node:fs";

let log;

/**
 * Batonflow puts an accepted answer on the disk, so that it survives a power cut. A peer has no such
 * setting short of flushing every write, so it is charged the least that would do: one flush.
 */
export function flushAnswer(file) {
  log ??= openSync(`${file}-wal`, "r+");
  fsyncSync(log);
}
