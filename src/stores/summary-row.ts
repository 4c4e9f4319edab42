import type { ChainStatus } from "../core/status.js";
import type { ChainSummary } from "../journal/index.js";

/** The columns of a listing, which both SQL stores name alike. */
export interface SummaryRow {
  id: string;
  flow: string;
  status: ChainStatus;
  labels: string;
  created_at: number;
  updated_at: number;
  wake_at: number | null;
}

export function summaryOf(row: SummaryRow): ChainSummary {
  return {
    id: row.id,
    flow: row.flow,
    status: row.status,
    labels: JSON.parse(row.labels),
    createdAt: row.created_at,
    updatedAt: row.updated_at,
    wakeAt: row.wake_at ?? undefined,
  };
}
