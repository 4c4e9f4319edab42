import useSWR, { type SWRConfiguration, type SWRResponse } from "swr";
import useSWRInfinite from "swr/infinite";
import { type ApiError, call, chainPath, get } from "./client";
import type { CallerJson, ChainDetailJson, FlowJson, RequestStateJson, StatusName } from "./types";

const POLL = 2000;

export const queryDefaults: SWRConfiguration = {
  fetcher: get,
  dedupingInterval: 200,
  // At a steady pace and for ever, so that the page is back soon after the server is.
  onErrorRetry(error: ApiError, _key, _config, revalidate, options) {
    if (error.status === 0 || error.status >= 500) setTimeout(revalidate, POLL, options);
  },
};

type Query<T> = SWRResponse<T, ApiError>;

export function isFinal(status: StatusName | undefined): boolean {
  return status === "FINISHED_NORMAL" || status === "FINISHED_ABNORMAL";
}

export function useCaller(): Query<CallerJson> {
  return useSWR("me");
}

export function useFlows(): Query<FlowJson[]> {
  return useSWR("flows");
}

const untilFinal = (chain?: ChainDetailJson): number => (isFinal(chain?.status) ? 0 : POLL);

export function useChain(id: string): Query<ChainDetailJson> {
  return useSWR(chainPath(id), { refreshInterval: untilFinal });
}

/** Polled even when closed, since a retry reopens a question that was withdrawn. */
export function useRequestState(chainId: string, id: string): Query<RequestStateJson> {
  const path = chainPath(chainId, `/requests/${encodeURIComponent(id)}`);
  return useSWR(path, { refreshInterval: whileAnswerable });
}

function whileAnswerable(request?: RequestStateJson): number {
  return request?.state === "answered" || request?.state === "expired" ? 0 : POLL;
}

interface Page<T> {
  items: T[];
  hasMore: boolean;
}

export interface Listing<T> {
  /** Undefined until the first page has come. */
  items: T[] | undefined;
  hasMore: boolean;
  error: ApiError | undefined;
  loadMore(): void;
  refresh(): void;
}

async function getPage<T>(path: string): Promise<Page<T>> {
  const response = await call(path);
  return { items: await response.json(), hasMore: response.headers.has("Link") };
}

/** A paged list that keeps itself up to date. Empty filters are left out. */
export function useListing<T extends { id: string }>(
  path: "chains" | "requests",
  filters: Record<string, string> = {},
): Listing<T> {
  const pathOfPage = (_index: number, previous: Page<T> | null): string | null => {
    if (previous && !previous.hasMore) return null;
    const query = Object.entries({ ...filters, after: previous?.items.at(-1)?.id ?? "" });
    return `${path}?${new URLSearchParams(query.filter(([, value]) => value))}`;
  };
  const { data, error, size, setSize, mutate } = useSWRInfinite(pathOfPage, getPage<T>, {
    refreshInterval: POLL,
    revalidateAll: true,
    keepPreviousData: true,
  });
  return {
    items: data?.flatMap(({ items }) => items),
    hasMore: data?.at(-1)?.hasMore ?? false,
    error,
    loadMore: () => void setSize(size + 1),
    refresh: () => void mutate(),
  };
}
