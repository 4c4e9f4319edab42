import { useEffect, useReducer, useState } from "react";
import { followEvents } from "../api/event-stream";
import { Setting, useSetting } from "../ui/setting";
import { History } from "./history";

/** Milliseconds between renders while events pour in. */
const PACE = 60;

// A browser opens six connections to a host, so tabs in the background give theirs back.
const visible = new Setting(!document.hidden);
document.addEventListener("visibilitychange", () => visible.set(!document.hidden));

/** A chain's history, changed in place as events come. Key the component by the chain's id. */
export function useHistory(chainId: string | undefined): History {
  const [history] = useState(() => new History());
  const [, render] = useReducer((renders: number) => renders + 1, 0);
  const isVisible = useSetting(visible);

  useEffect(() => {
    if (!isVisible || chainId === undefined) return;
    const controller = new AbortController();
    let isDue = false;
    void followEvents(chainId, history.seq, controller.signal, (event) => {
      history.add(event);
      if (isDue) return;
      isDue = true;
      setTimeout(() => {
        isDue = false;
        render();
      }, PACE);
    });
    return () => controller.abort();
  }, [chainId, history, isVisible]);
  return history;
}
