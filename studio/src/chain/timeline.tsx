import { useVirtualizer } from "@tanstack/react-virtual";
import { type KeyboardEvent, type ReactNode, useEffect, useRef, useState } from "react";
import { count, duration } from "../ui/format";
import { TONES, ToneIcon } from "../ui/status";
import { selectStep } from "./entry";
import type { History, Run } from "./history";
import { occasionOf } from "./path";

const ROW_HEIGHT = 30;

/** Each step, followed by those that it ran. */
function flatten(runs: Run[], into: Run[] = []): Run[] {
  for (const run of runs) {
    into.push(run);
    flatten(run.calls, into);
  }
  return into;
}

function matches({ path, tone }: Run, search: string): boolean {
  return `${path} ${TONES[tone].title}`.toLowerCase().includes(search);
}

/** Every execution of a step. Only the rows in view are in the page. */
export function Timeline({
  history,
  selected,
}: {
  history: History;
  selected?: string;
}): ReactNode {
  const [search, setSearch] = useState("");
  const wanted = search.trim().toLowerCase();
  const runs = flatten(history.steps).filter((run) => !wanted || matches(run, wanted));
  const current = selected === undefined ? -1 : runs.findIndex(({ path }) => path === selected);
  const scroller = useRef<HTMLDivElement>(null);
  const rows = useVirtualizer({
    count: runs.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 8,
  });

  // It shows the selected step, or else the newest until the person looks around.
  const isBrowsing = useRef(false);
  const target = current >= 0 ? current : runs.length - 1;
  useEffect(() => {
    if (target >= 0 && (current >= 0 || !isBrowsing.current)) rows.scrollToIndex(target);
  }, [rows, target, current]);
  const browse = (): void => {
    isBrowsing.current = true;
  };

  const onKeyDown = (event: KeyboardEvent): void => {
    const [down, up] = [current + 1, current - 1];
    const moves = { ArrowDown: down, j: down, ArrowUp: up, k: up, Home: 0, End: runs.length - 1 };
    const run = runs[Math.max(0, moves[event.key as keyof typeof moves])];
    if (!run || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    selectStep(run.path);
  };

  return (
    <section className="timeline">
      <header>
        <h2>Timeline</h2>
        <span className="muted">{count(runs.length, "step")}</span>
        <input
          type="search"
          aria-label="Filter steps"
          placeholder="Filter by name or status"
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
      </header>
      <div
        ref={scroller}
        className="timeline-rows"
        role="listbox"
        aria-label="Timeline"
        aria-activedescendant={current < 0 ? undefined : `run-${current}`}
        tabIndex={0}
        data-row
        onKeyDown={onKeyDown}
        onWheel={browse}
        onPointerDown={browse}
      >
        <div style={{ height: rows.getTotalSize() }}>
          {rows.getVirtualItems().map(({ index, start }) => {
            const run = runs[index] as Run;
            return (
              // biome-ignore lint/a11y/useKeyWithClickEvents: the list takes the keys
              // biome-ignore lint/a11y/useFocusableInteractive: and keeps the focus
              <div
                key={run.path}
                id={`run-${index}`}
                className="run"
                role="option"
                aria-selected={index === current}
                style={{ top: start, height: ROW_HEIGHT }}
                onClick={() => selectStep(run.path)}
              >
                <Row run={run} elapsed={history.elapsed} />
              </div>
            );
          })}
        </div>
      </div>
    </section>
  );
}

function Row({ run, elapsed }: { run: Run; elapsed: number }): ReactNode {
  const { name, path, depth, tone, attempt, from, to = elapsed, startedAt, endedAt } = run;
  const share = (ms: number): string => `${(100 * ms) / Math.max(1, elapsed)}%`;
  const notes = [depth === 0 && occasionOf(path), attempt > 1 && `attempt ${attempt}`];
  return (
    <>
      <span className="run-name" style={{ paddingLeft: Math.min(depth, 6) * 18 }}>
        <ToneIcon tone={tone} />
        <span className="clip">
          {name} <span className="muted">{notes.filter(Boolean).join(", ")}</span>
        </span>
      </span>
      <span className="run-track wide-only">
        <i
          data-tone={tone}
          data-nested={depth > 0}
          style={{ left: share(from), width: share(to - from) }}
        />
      </span>
      <span className="run-time">
        {tone === "done" ? duration((endedAt ?? startedAt) - startedAt) : TONES[tone].title}
      </span>
    </>
  );
}
