// What passes between clients, the workflow and the activity. Open workflows depend on all of it.

export const WORKFLOW = "batonflowChain";
/** Its one argument says why, for people who read the history. What was sent is in the store. */
export const SIGNAL = "notify";

/** How an activity left its chain. Without `dueIn`, only a signal gives it more to do. */
export interface Rest {
  ended: boolean;
  /** Milliseconds, not a time, so that Temporal's clock need not agree with the workers'. */
  dueIn?: number;
}

export interface Activities {
  driveChain(chainId: string): Promise<Rest>;
}
