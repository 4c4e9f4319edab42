/** A flow's structure as plain data, for diagrams. */
export interface Shape {
  kind: string;
  name?: string;
  /** Its path, with `*` for an item's index and without round numbers. */
  path: string;
  /** Its branch key, field or graph key in its parent. */
  label?: string;
  children?: Shape[];
  edges?: readonly { from: string; to: string; conditional: boolean }[];
}
