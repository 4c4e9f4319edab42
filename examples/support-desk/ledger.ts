import fs from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export interface Refund {
  order: string;
  amount: number;
  /** The paying step's idempotency key, by which it knows its own entry after a crash. */
  key: string;
  chain: string;
}

/** The lock is held for a moment, so one this old was left by a process that died. */
const STALE_LOCK_MS = 10_000;

export function ledgerPath(): string {
  return process.env.DESK_LEDGER || ".batonflow/ledger.jsonl";
}

function readLedger(): Refund[] {
  const text = fs.existsSync(ledgerPath()) ? fs.readFileSync(ledgerPath(), "utf8") : "";
  return text.split("\n").flatMap((line) => (line.trim() ? JSON.parse(line) : []));
}

export function refundOf(order: string): Refund | undefined {
  return readLedger().find((refund) => refund.order === order);
}

async function lock(path: string): Promise<void> {
  for (;;) {
    try {
      return fs.writeFileSync(path, "", { flag: "wx" });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    }
    const since = fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Date.now() - since > STALE_LOCK_MS) fs.rmSync(path, { force: true });
    else await sleep(10);
  }
}

/**
 * Adds a line for a refund unless its order has one, and returns the entry that stands. This is the
 * part of a payment provider, which would take `key` as its idempotency key.
 */
export async function recordRefund(refund: Refund): Promise<Refund> {
  const path = ledgerPath();
  fs.mkdirSync(dirname(path), { recursive: true });
  await lock(`${path}.lock`);
  try {
    const earlier = refundOf(refund.order);
    if (earlier) return earlier;
    // The file is replaced whole, so that a crash never leaves half a line.
    const lines = [...readLedger(), refund].map((each) => `${JSON.stringify(each)}\n`);
    fs.writeFileSync(`${path}.new`, lines.join(""), { flush: true });
    fs.renameSync(`${path}.new`, path);
    return refund;
  } finally {
    fs.rmSync(`${path}.lock`, { force: true });
  }
}
