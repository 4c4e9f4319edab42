/** Remembers what was used lately, up to a total size of keys. */
export class Recent<V> {
  private current = new Map<string, V>();
  private previous: Map<string, V> | undefined;
  private size = 0;

  constructor(private readonly capacity: () => number) {}

  get(key: string): V | undefined {
    const value = this.current.get(key);
    if (value !== undefined) return value;
    const old = this.previous?.get(key);
    if (old !== undefined) this.set(key, old);
    return old;
  }

  set(key: string, value: V): void {
    if (this.size > this.capacity() && this.current.size >= 8) {
      this.previous = this.current;
      this.current = new Map();
      this.size = 0;
    }
    this.current.set(key, value);
    this.size += key.length;
  }
}
