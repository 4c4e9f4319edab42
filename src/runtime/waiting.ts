// How a call on a handle waits for its chain, wherever that runs.

import { deferred, ignore } from "../core/promises.js";
import type { ChainHead } from "../journal/index.js";
import type { ChainView, Found } from "./chain-view.js";
import { LeasedRun } from "./leased-run.js";
import type { Services } from "./services.js";
import { chainNotFound, hasWork, isEnding, runtimeClosed, type Storage } from "./storage.js";

/** Resolves to whether the run brought its chain to rest. */
async function finish({ leases }: Services, view: ChainView, run: LeasedRun): Promise<boolean> {
  if (!leases.isClosing) run.attend();
  const isAtRest = await run.done.catch(async (fault) => {
    // The view includes changes that were never stored.
    await view.find().catch(ignore);
    throw fault;
  });
  if (isAtRest && view.journal === run.journal) view.show(run.journal);
  if (!isAtRest && leases.isClosing) throw runtimeClosed();
  return isAtRest;
}

/** Reads the chain's head once, and unless it `matches` waits until it may have changed. */
function checkHead(
  storage: Storage,
  id: string,
  matches: (head: ChainHead) => boolean,
  until?: Promise<unknown>,
): Promise<boolean> {
  const check = async (): Promise<boolean> => {
    const head = await storage.using((store) => store.head(id));
    return !head || matches(head);
  };
  return storage.changes.lookOrWait(id, check, until);
}

/**
 * Runs the chain when it is free and waits when it is not, until it is at rest or nothing here can
 * bring it there. `start` saves a read: a run that the caller began, or the chain as it just was.
 */
export async function bringToRest(
  services: Services,
  view: ChainView,
  start?: Found,
): Promise<void> {
  const { storage, leases, scheduler } = services;
  if (start instanceof LeasedRun && (await finish(services, view, start))) return;
  const { clock } = view.journal.execution;
  for (let known = start instanceof LeasedRun ? undefined : start; ; known = undefined) {
    const local = leases.runs.get(view.id);
    const found = local?.isListening ? local : (known ?? (await view.find()));
    if (!found) throw chainNotFound(view.id);
    if (found instanceof LeasedRun) {
      // One rest is enough. To read again would starve the caller of a chain that is kept busy.
      view.show(found.journal);
      if (await finish(services, view, found)) return;
      continue;
    }
    const { head } = found;
    if (!hasWork(head, clock.now())) return;
    if (head.lease === "held" || scheduler) {
      const changed = (now: ChainHead): boolean =>
        now.lease !== head.lease ||
        !hasWork(now, clock.now()) ||
        (view.hasSubscriber && now.entries !== head.entries);
      while (!(await checkHead(storage, view.id, changed)));
    } else if ((storage.flows.has(head.flow) && !found.hasUnknownPost) || isEnding(found)) {
      const run = await leases.claim(
        found,
        view.settings,
        (journal) => view.show(journal),
        "caller",
      );
      if (run && (await finish(services, view, run))) return;
    } else if (!known) return;
  }
}

/**
 * Resolves to true once the chain has moved on from the view or, with `fireTimers`, has work
 * that this process can do. Resolves to false if `until` comes first.
 */
export async function untilMoved(
  storage: Storage,
  view: ChainView,
  until: Promise<unknown> | undefined,
  fireTimers: boolean,
): Promise<boolean> {
  const { clock, waits } = view.journal.execution;
  const runs = fireTimers && storage.flows.has(view.stored?.flow ?? "");
  const moved = (head: ChainHead): boolean =>
    head.entries !== view.journal.stored.entries ||
    head.status !== view.journal.stored.status ||
    (runs && hasWork(head, clock.now()));

  let over = false;
  let interrupt = deferred();
  until?.then(() => {
    over = true;
    interrupt.resolve();
  });
  const deadline = runs ? waits.nextDeadline : undefined;
  const stopTimer = deadline === undefined ? ignore : clock.at(deadline, () => interrupt.resolve());
  try {
    while (!over) {
      interrupt = deferred();
      if (await checkHead(storage, view.id, moved, interrupt.promise)) return true;
    }
    return false;
  } finally {
    stopTimer();
  }
}
