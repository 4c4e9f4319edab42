import type { Viewport } from "@xyflow/react";
import type { ShapeJson } from "../api/types";
import type { Box, Drawing } from "./drawing";
import { layout } from "./layout";

export interface Size {
  width: number;
  height: number;
}

const MARGIN = 20;
const SMALLEST_READABLE = 0.6;

function zoomToFit({ width, height }: Size, room: Size): number {
  return Math.min(1, (room.width - 2 * MARGIN) / width, (room.height - 2 * MARGIN) / height);
}

/** The flow on one line, or wrapped where that lets it be drawn clearly larger. */
export function bestLayout(shape: ShapeJson, room: Size): Drawing {
  let best = layout(shape, Infinity);
  const isReadable = zoomToFit(best, room) >= SMALLEST_READABLE;
  for (const zoom of [0.65, 0.75, 0.85, 1]) {
    const wrapped = layout(shape, (room.width - 2 * MARGIN) / zoom);
    const needed = Math.max(SMALLEST_READABLE, zoomToFit(best, room) * (isReadable ? 1.2 : 1));
    if (zoomToFit(wrapped, room) > needed) best = wrapped;
  }
  return best;
}

/** Shows the whole flow if that is readable, and otherwise the part around `focus`. */
export function viewOf(drawing: Drawing, room: Size, focus: Box | undefined): Viewport {
  const zoom = Math.max(SMALLEST_READABLE, zoomToFit(drawing, room));
  const offset = (space: number, size: number, centre: number): number =>
    size * zoom <= space - MARGIN
      ? (space - size * zoom) / 2
      : Math.max(space - size * zoom - MARGIN, Math.min(MARGIN, space / 2 - centre * zoom));
  return {
    x: offset(room.width, drawing.width, focus ? focus.x + focus.width / 2 : 0),
    y: offset(room.height, drawing.height, focus ? focus.y + focus.height / 2 : drawing.height / 2),
    zoom,
  };
}
