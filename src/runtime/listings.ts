import { FlowError } from "../core/errors.js";
import { checkOptions } from "../core/options.js";
import { describeType } from "../core/plain.js";
import type { InputRequest } from "../core/request.js";
import { ChainStatus } from "../core/status.js";
import type { ChainSummary } from "../journal/index.js";
import { canMatch, checkLabels, type Period, pageSize, periodOf } from "./arguments.js";
import type { Storage } from "./storage.js";
import { storeWith } from "./store-features.js";

const MOST_LABELS = 16;
const LONGEST_SEARCH = 1000;
/** A search reads this many open requests at a time. */
const SEARCH_PAGE = 500;

interface CommonOptions {
  flow?: string;
  /** Only chains that have all of these labels. At most 16. */
  labels?: Record<string, string>;
  /** Without it, every match is returned. */
  limit?: number;
  /** The last id of the previous page. */
  after?: string;
}

export interface ListOptions extends CommonOptions, Period {
  status?: ChainStatus | readonly ChainStatus[];
  /** Only ids that start with this. */
  prefix?: string;
  newestFirst?: boolean;
}

export interface RequestsOptions extends CommonOptions {
  /** Text to find in the question or the chain's id, in any case. At most 1,000 characters. */
  search?: string;
}

const COMMON = ["flow", "labels", "limit", "after"];

/** Gives nothing for a filter without labels, which every chain passes. */
function labelFilter(labels: Record<string, string> = {}): Record<string, string> | undefined {
  checkLabels(labels);
  const count = Object.keys(labels).length;
  if (count <= MOST_LABELS) return count === 0 ? undefined : labels;
  const message = `A filter takes at most ${MOST_LABELS} labels, and this one has ${count}.`;
  throw new FlowError("LIMIT_EXCEEDED", message);
}

function statusFilter(given: ListOptions["status"]): ChainStatus[] | undefined {
  const status = given === undefined ? undefined : [given].flat();
  if (!status?.some((each) => typeof each !== "number" || !(each in ChainStatus))) return status;
  const message = "status must be a ChainStatus, such as ChainStatus.ERROR.";
  throw new FlowError("INVALID_ARGUMENT", message);
}

export async function listChains(storage: Storage, options: ListOptions): Promise<ChainSummary[]> {
  const known = [...COMMON, "status", "prefix", "since", "until", "newestFirst"];
  checkOptions("list", options, known, "INVALID_ARGUMENT");
  const { flow, prefix, after, newestFirst } = options;
  const status = statusFilter(options.status);
  const added = { labels: labelFilter(options.labels), ...periodOf(options) };
  storage.checkOpen();
  if (!canMatch({ flow, prefix, after })) return [];
  const query = { status, flow, prefix, after, newestFirst, limit: pageSize(options.limit) };
  if (Object.values(added).every((filter) => filter === undefined))
    return storage.store.list(query);
  const store = storeWith(storage.store, "findChains", "Listing by labels, since or until");
  return store.findChains({ ...query, ...added });
}

/** Upper case has one form for each letter, where lower case has two for the Greek sigma. */
function foldCase(text: string): string {
  return text.normalize().toUpperCase();
}

function searchText(search: unknown = ""): string {
  if (typeof search !== "string") {
    throw new FlowError("INVALID_ARGUMENT", `search must be text, not ${describeType(search)}.`);
  }
  if (search.length <= LONGEST_SEARCH) return foldCase(search);
  const message = `search has ${search.length} characters, over the limit of ${LONGEST_SEARCH}.`;
  throw new FlowError("LIMIT_EXCEEDED", message);
}

/** The search is done here: a request is opaque to a store, and each database folds case its own way. */
export async function listRequests(
  storage: Storage,
  options: RequestsOptions,
): Promise<InputRequest[]> {
  checkOptions("requests", options, [...COMMON, "search"], "INVALID_ARGUMENT");
  const { flow } = options;
  const labels = labelFilter(options.labels);
  const search = searchText(options.search);
  storage.checkOpen();
  if (!canMatch({ flow, after: options.after })) return [];
  const wanted = pageSize(options.limit);

  const read = async (after?: string, limit?: number): Promise<InputRequest[]> => {
    const query = { now: storage.now(), flow, after, limit };
    const texts = await storage.using((store) =>
      labels
        ? storeWith(store, "findRequests", "Listing requests by labels").findRequests({
            ...query,
            labels,
          })
        : store.requests(query),
    );
    return texts.map((data) => JSON.parse(data));
  };
  if (search === "") return read(options.after, wanted);

  const matches = ({ question, chainId }: InputRequest): boolean =>
    foldCase(question).includes(search) || foldCase(chainId).includes(search);
  const found: InputRequest[] = [];
  for (let { after } = options; ; ) {
    const page = await read(after, SEARCH_PAGE);
    found.push(...page.filter(matches));
    after = page[SEARCH_PAGE - 1]?.id;
    if (after === undefined || found.length >= (wanted ?? Infinity)) return found.slice(0, wanted);
  }
}
