type Fact = [name: string, value: unknown];

const PREFIX = "~";

/** Facts that the journal keeps for itself. They are stored among the chain's, and the engine never sees them. */
export class OwnFacts {
  private readonly values = new Map<string, unknown>();

  constructor(private readonly onChange: (name: string, value: unknown) => void) {}

  get<T>(name: string): T | undefined {
    return this.values.get(PREFIX + name) as T | undefined;
  }

  set(name: string, value: unknown): void {
    this.values.set(PREFIX + name, value);
    this.onChange(PREFIX + name, value);
  }

  entries(): Iterable<Fact> {
    return this.values;
  }

  /** Keeps its own among the stored facts, and returns the rest. */
  takeFrom(stored: Iterable<Fact>): Fact[] {
    const rest: Fact[] = [];
    for (const [name, value] of stored) {
      if (name.startsWith(PREFIX)) this.values.set(name, value);
      else rest.push([name, value]);
    }
    return rest;
  }
}
