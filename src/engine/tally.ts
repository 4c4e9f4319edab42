/** Counts by name. It knows which counts are not stored yet, so that it is never rewritten whole. */
export class Tally {
  private readonly counts: Map<string, number>;
  /** The names changed since it was last stored. Absent until it has been. */
  private changed: Set<string> | undefined;

  /** `stored` are the counts that the journal holds. */
  constructor(stored?: Iterable<[string, number]>) {
    this.counts = new Map(stored);
    this.changed = stored && new Set();
  }

  get(name: string): number {
    return this.counts.get(name) ?? 0;
  }

  set(name: string, count: number): this {
    this.counts.set(name, count);
    this.changed?.add(name);
    return this;
  }

  names(): Iterable<string> {
    return this.counts.keys();
  }

  /** The counts to store now. Unless `whole` comes back true, they add to those stored before. */
  take(wantsWhole: boolean): { counts: [string, number][]; whole: boolean } {
    const changed = wantsWhole ? undefined : this.changed;
    this.changed = new Set();
    if (!changed) return { counts: [...this.counts], whole: true };
    return { counts: [...changed].map((name) => [name, this.get(name)]), whole: false };
  }
}
