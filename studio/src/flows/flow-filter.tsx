import type { ReactNode } from "react";
import { useFlows } from "../api/queries";

export function FlowFilter(props: { flow: string; onChange(flow: string): void }): ReactNode {
  const { flow, onChange } = props;
  // A store can hold chains of a flow that this server does not have.
  const names = new Set(["", ...(useFlows().data ?? []).map(({ name }) => name), flow]);
  return (
    <select aria-label="Flow" value={flow} onChange={(event) => onChange(event.target.value)}>
      {[...names].map((name) => (
        <option key={name} value={name}>
          {name || "All flows"}
        </option>
      ))}
    </select>
  );
}
