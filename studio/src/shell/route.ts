import { useEffect, useMemo } from "react";
import { Setting, useSetting } from "../ui/setting";

type Query = Record<string, string | undefined>;

/** The part of the address after `#`. The server needs no routes of its own for it. */
export interface Route {
  segments: string[];
  query: Query;
}

const hash = new Setting(location.hash);
addEventListener("hashchange", () => hash.set(location.hash));

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

function parse(text: string): Route {
  const [path = "", ...query] = text.slice(1).split("?");
  return {
    segments: path.split("/").filter(Boolean).map(decode),
    query: Object.fromEntries(new URLSearchParams(query.join("?"))),
  };
}

export function useRoute(): Route {
  const text = useSetting(hash);
  return useMemo(() => parse(text), [text]);
}

export function link(segments: string[], query: Query = {}): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value) search.set(name, value);
  return `#/${segments.map(encodeURIComponent).join("/")}${search.size > 0 ? `?${search}` : ""}`;
}

/** Moves without adding to the history, so that Back leaves the view. */
export function replace(href: string): void {
  history.replaceState(null, "", href);
  hash.set(location.hash);
}

export function setQuery(changes: Query): void {
  const { segments, query } = parse(location.hash);
  replace(link(segments, { ...query, ...changes }));
}

/** Beside a list there is room for its first item. On a phone the list stands alone. */
export function useOpenByDefault(href: string | undefined): void {
  useEffect(() => {
    if (href && matchMedia("(min-width: 801px)").matches) replace(href);
  }, [href]);
}
