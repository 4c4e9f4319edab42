import type { Entry } from "./format.js";
import type { Store } from "./store.js";

const PAGE = 200;

/** Reads a journal a page at a time, from after position `after` up to position `until`. */
export async function* pagesOf(
  store: Store,
  chainId: string,
  after: number,
  until = Infinity,
): AsyncIterable<Entry[]> {
  for (let position = after; position < until; position += PAGE) {
    const page = await store.entries(chainId, position, Math.min(PAGE, until - position));
    if (page.length > 0) yield page.map((text) => JSON.parse(text) as Entry);
    if (page.length < PAGE) return;
  }
}
