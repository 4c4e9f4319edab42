/** Something at work that a test clock must not run ahead of. */
export interface Attendee {
  /** It is waiting for a store. */
  readonly isBusy?: boolean;
  /** One object for each step that is running its own code. */
  stepsAtWork?(): Iterable<object>;
  /** When it will next take a chain, if that is by `until`. */
  nextDue?(until: number): Promise<number | undefined>;
}

/** The source of time for sleeps, deadlines, timeouts, retry delays and timestamps. */
export interface Clock {
  /** Milliseconds since the epoch. */
  now(): number;
  /** Calls `fire` once, at `time` or later and never synchronously. Returns a way to cancel. */
  at(time: number, fire: () => void): () => void;
  /** @internal A test clock waits for whatever attends it. Returns a way to leave. */
  attend?(party: Attendee): () => void;
}

/** A timer does not count the time a machine is suspended, and overflows after 24 days. */
const LONGEST_TIMER = 60_000;

export const systemClock: Clock = {
  now: () => Date.now(),
  at(time, fire) {
    const arm = (): ReturnType<typeof setTimeout> =>
      setTimeout(check, Math.min(Math.max(time - Date.now(), 0), LONGEST_TIMER));
    const check = (): void => {
      if (Date.now() >= time) fire();
      else timer = arm();
    };
    let timer = arm();
    return () => clearTimeout(timer);
  },
};
