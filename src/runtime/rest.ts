import { deferred, ignore } from "../core/promises.js";
import type { ChainHead } from "../engine/store.js";
import { Drive } from "./drive.js";
import { chainNotFound, type Driver, hasWork, isEnding, runtimeClosed } from "./driver.js";
import type { Found, Sight } from "./sight.js";

/** Resolves to whether the drive brought its chain to rest. */
async function finish(driver: Driver, sight: Sight, drive: Drive): Promise<boolean> {
  if (!driver.closing) drive.attend();
  const atRest = await drive.done.catch(async (fault) => {
    // What is on show includes changes that were never stored.
    await sight.look().catch(ignore);
    throw fault;
  });
  if (atRest && sight.journal === drive.journal) sight.show(drive.journal);
  if (!atRest && driver.closing) throw runtimeClosed();
  return atRest;
}

/** Looks at the chain's head once, and unless it `matches` waits until it may have changed. */
function lookAtHead(
  driver: Driver,
  id: string,
  matches: (head: ChainHead) => boolean,
  until?: Promise<unknown>,
): Promise<boolean> {
  return driver.changes.lookOrWait(
    id,
    async () => {
      const head = await driver.using((store) => store.head(id));
      return !head || matches(head);
    },
    until,
  );
}

/**
 * Drives the chain when it is free and waits when it is not, until it is at rest or nothing here can
 * bring it there. `start` saves a look: a drive that the caller began, or the chain as it just was.
 */
export async function bringToRest(driver: Driver, sight: Sight, start?: Found): Promise<void> {
  if (start instanceof Drive && (await finish(driver, sight, start))) return;
  const { clock } = sight.journal.execution;
  for (let known = start instanceof Drive ? undefined : start; ; known = undefined) {
    const local = driver.active.get(sight.id);
    const found = local?.isListening ? local : (known ?? (await sight.look()));
    if (!found) throw chainNotFound(sight.id);
    if (found instanceof Drive) {
      // One rest is enough. To look again would starve the caller of a chain that is kept busy.
      sight.show(found.journal);
      if (await finish(driver, sight, found)) return;
      continue;
    }
    const { head } = found;
    if (!hasWork(head, clock.now())) return;
    if (head.lease === "held" || driver.options.scheduler) {
      const changed = (now: ChainHead): boolean =>
        now.lease !== head.lease ||
        !hasWork(now, clock.now()) ||
        (sight.feed !== undefined && now.entries !== head.entries);
      while (!(await lookAtHead(driver, sight.id, changed)));
    } else if (driver.options.flows.has(head.flow) || isEnding(found)) {
      const drive = await driver.claim(found, sight.settings, sight.show, "caller");
      if (drive && (await finish(driver, sight, drive))) return;
    } else if (!known) return;
  }
}

/**
 * Resolves to true once the chain has moved on from what is on show or, with `fireTimers`, has work
 * that this process can do. Resolves to false if `until` comes first.
 */
export async function untilMoved(
  driver: Driver,
  sight: Sight,
  until: Promise<unknown> | undefined,
  fireTimers: boolean,
): Promise<boolean> {
  const { clock, waits } = sight.journal.execution;
  const drives = fireTimers && driver.options.flows.has(sight.stored?.flow ?? "");
  const moved = (head: ChainHead): boolean =>
    head.entries !== sight.journal.stored ||
    head.status !== sight.journal.status ||
    (drives && hasWork(head, clock.now()));

  let over = false;
  let interrupt = deferred();
  until?.then(() => {
    over = true;
    interrupt.resolve();
  });
  const deadline = drives ? waits.nextDeadline : undefined;
  const stopTimer = deadline === undefined ? ignore : clock.at(deadline, () => interrupt.resolve());
  try {
    while (!over) {
      interrupt = deferred();
      if (await lookAtHead(driver, sight.id, moved, interrupt.promise)) return true;
    }
    return false;
  } finally {
    stopTimer();
  }
}
