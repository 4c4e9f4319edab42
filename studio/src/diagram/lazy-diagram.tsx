import { lazy, type ReactNode, Suspense, useEffect, useRef, useState } from "react";
import type { Size } from "./camera";
import type { DiagramProps } from "./diagram";

// A phone that only answers questions never needs this code.
const Diagram = lazy(async () => ({ default: (await import("./diagram")).Diagram }));

/** Measures the room for a diagram, and loads it. */
export function LazyDiagram(props: Omit<DiagramProps, "room">): ReactNode {
  const element = useRef<HTMLElement>(null);
  const [room, setRoom] = useState<Size>();
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => setRoom(entry?.contentRect));
    observer.observe(element.current as HTMLElement);
    return () => observer.disconnect();
  }, []);
  return (
    <section ref={element} className="diagram" aria-label="Diagram">
      <Suspense>{room && <Diagram {...props} room={room} />}</Suspense>
    </section>
  );
}
