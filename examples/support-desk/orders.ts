import { readFileSync } from "node:fs";

export interface Order {
  id: string;
  item: string;
  /** In dollars. */
  total: number;
  /** Days stand in for dates, so that the sample orders never grow old. */
  deliveredDaysAgo?: number;
  arrivesInDays?: number;
}

const orders: Order[] = JSON.parse(readFileSync(new URL("orders.json", import.meta.url), "utf8"));

/** The order that a text names, if it names exactly one. A sum such as $1001 is not an order. */
export function orderIn(text: string): Order | undefined {
  const numbers: string[] = text.match(/(?<![$£€\d]|\d[.,])\d{4}(?![.,]?\d)/g) ?? [];
  const named = orders.filter(({ id }) => numbers.includes(id));
  return named.length === 1 ? named[0] : undefined;
}

export function dollars(amount: number): string {
  return `$${amount.toFixed(2)}`;
}
