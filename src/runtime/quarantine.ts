import { deferred, waitAtMost } from "../core/promises.js";

/** One death is most likely no chain's fault, and all of its chains are taken over at once. */
const DEATHS_OF_A_SUSPECT = 2;
/** How long a suspect has the process to itself. It grows sixfold with each further death. */
const ALONE_MS = 10_000;
const LOOK_MS = 10;

/** A chain that is running in this process. */
interface Neighbour {
  /** By `performance.now()`. */
  readonly startedAt: number;
  readonly isOver: boolean;
  readonly isUnderSuspicion: boolean;
}

/**
 * Finds out which chain is killing the process. When a process dies, every chain in it is charged
 * with the death. A chain that has been charged twice for one step runs that step alone, so the
 * next death is charged to the culprit only.
 */
export class Quarantine {
  /** Resolves when the suspects that have come so far have had their time alone. */
  private line: Promise<unknown> | undefined;
  private readonly dismissals = new Map<string, () => void>();

  constructor(private readonly neighbours: () => Iterable<Neighbour>) {}

  /**
   * Calls `start` when the chain may run, unless it is dismissed first. One that is no suspect waits
   * for the suspects only with `mayWait`.
   */
  admit<T extends Neighbour>(
    chainId: string,
    { deaths, mayWait }: { deaths: number; mayWait: boolean },
    start: () => Promise<T | undefined>,
  ): Promise<T | undefined> {
    const isSuspect = deaths >= DEATHS_OF_A_SUSPECT;
    if (!isSuspect && !(mayWait && this.line)) return start();
    const patience = ALONE_MS * 6 ** (deaths - DEATHS_OF_A_SUSPECT);
    const hasPatience = ({ startedAt }: Neighbour): boolean =>
      performance.now() - startedAt < patience;

    const ahead = this.line;
    const started = this.unlessDismissed(chainId, async (isWanted) => {
      await ahead;
      if (!isSuspect) return;
      // The first look is late, so that a chain whose lease is just being taken is seen.
      do await waitAtMost(LOOK_MS);
      while (isWanted() && [...this.neighbours()].some(hasPatience));
    }).then((admitted) => (admitted ? start() : undefined));
    if (isSuspect) this.holdLine(ahead, started, hasPatience);
    return started;
  }

  /** Ends the wait of these chains, which are then not started. */
  dismiss(chainIds: Iterable<string> = this.dismissals.keys()): void {
    for (const id of chainIds) this.dismissals.get(id)?.();
  }

  private async unlessDismissed(
    chainId: string,
    wait: (isWanted: () => boolean) => Promise<void>,
  ): Promise<boolean> {
    const dismissed = deferred();
    let isWanted = true;
    this.dismissals.set(chainId, () => {
      isWanted = false;
      dismissed.resolve();
    });
    await Promise.race([wait(() => isWanted), dismissed.promise]);
    this.dismissals.delete(chainId);
    return isWanted;
  }

  private holdLine(
    ahead: Promise<unknown> | undefined,
    started: Promise<Neighbour | undefined>,
    hasPatience: (neighbour: Neighbour) => boolean,
  ): void {
    const alone = async (): Promise<void> => {
      const suspect = await started.catch(() => undefined);
      await ahead;
      while (suspect && !suspect.isOver && suspect.isUnderSuspicion && hasPatience(suspect)) {
        await waitAtMost(LOOK_MS * 5);
      }
      if (this.line === line) this.line = undefined;
    };
    const line = alone();
    this.line = line;
  }
}
