/** Where a chain stands. `ChainStatus[status]` gives the name. */
export enum ChainStatus {
  /** Not started. */
  READY = 0,
  /** Something is running. */
  START = 1,
  /** Nothing can run; waits only for timers or wake-ups. */
  PAUSE_FOR_WAKE_UP = 5,
  /** Nothing can run; at least one request is open. */
  PAUSE_FOR_INPUT = 6,
  /** A step failed; `retry()` goes on from that step. */
  ERROR = 7,
  /** Done; final. */
  FINISHED_NORMAL = 10,
  /** Cancelled; final. */
  FINISHED_ABNORMAL = 11,
}

export function isFinal(status: ChainStatus): boolean {
  return status >= ChainStatus.FINISHED_NORMAL;
}
