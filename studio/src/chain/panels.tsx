import { CircleX, Database, MousePointerClick } from "lucide-react";
import type { ReactNode } from "react";
import type { JsonObject } from "../api/types";
import { cost, duration, tokens } from "../ui/format";
import { Empty, Notice } from "../ui/notices";
import { Badge } from "../ui/status";
import { Text, Value, ValueSection } from "../ui/value";
import { ReplyText } from "./entry";
import type { History, Run } from "./history";
import { occasionOf } from "./path";

const MOST_ERRORS = 10;

function factsOf({ kind, attempt, startedAt, endedAt, model, usage }: Run): JsonObject {
  return {
    Kind: kind,
    Started: new Date(startedAt).toLocaleString(),
    ...(endedAt !== undefined && { Took: duration(endedAt - startedAt) }),
    Attempts: String(attempt),
    ...(model && { Model: model }),
    ...(usage && { Tokens: tokens(usage) }),
    ...(usage?.cost ? { Cost: cost(usage.cost) } : {}),
  };
}

export function StepPanel({ history, path }: { history: History; path?: string }): ReactNode {
  const run = history.runs.get(path ?? "");
  if (!run) {
    return (
      <Empty icon={MousePointerClick} title={path ? "No step has run there" : "Pick a step"}>
        <p>Choose one in the diagram or the timeline to see its input and output.</p>
      </Empty>
    );
  }
  const reply = history.transcript.latestReply(run.path);
  return (
    <section className="panel" aria-label="Step">
      <header className="step-title">
        <h2>
          {run.name} <span className="muted">{occasionOf(run.path)}</span>
        </h2>
        <Badge tone={run.tone} />
        <code className="muted">{run.path}</code>
      </header>
      <Value value={factsOf(run)} />
      {run.errors.slice(-MOST_ERRORS).map(({ seq, attempt, error }) => (
        <Notice key={seq} icon={CircleX} tone="failed" title={`Attempt ${attempt} failed`}>
          <p>
            <Text text={error.message} />
          </p>
          <details>
            <summary>
              <code>{error.code}</code>
            </summary>
            <Value value={error.cause} />
          </details>
        </Notice>
      ))}
      {run.kind !== "model" && <ValueSection title="Input" value={run.input} />}
      {run.tone === "done" && <ValueSection title="Output" value={run.output} />}
      {run.tone !== "done" && reply && <ReplyText reply={reply} isLive={run.tone === "running"} />}
    </section>
  );
}

export function MemoryPanel({ memory }: { memory: JsonObject }): ReactNode {
  if (Object.keys(memory).length === 0) {
    return (
      <Empty icon={Database} title="Memory is empty">
        <p>What steps save, and the parameters that people give, appear here.</p>
      </Empty>
    );
  }
  return (
    <div className="panel">
      <ValueSection title="Memory" value={memory} />
    </div>
  );
}
