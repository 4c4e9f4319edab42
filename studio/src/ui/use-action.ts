import { type SyntheticEvent, useRef, useState } from "react";

export interface Action<A extends unknown[]> {
  run(...args: A): void;
  /** `run`, as a form's `onSubmit`. */
  submit(event: SyntheticEvent, ...args: A): void;
  busy: boolean;
  error: Error | undefined;
}

/** Work that a person starts. It runs once at a time, however often they click. */
export function useAction<A extends unknown[]>(work: (...args: A) => Promise<unknown>): Action<A> {
  const running = useRef(false);
  const [state, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  const run = async (...args: A): Promise<void> => {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    const error = await work(...args).then(
      () => undefined,
      (thrown: Error) => thrown,
    );
    running.current = false;
    setState({ busy: false, error });
  };
  const submit = (event: SyntheticEvent, ...args: A): void => {
    event.preventDefault();
    void run(...args);
  };
  return { run, submit, busy: state.busy, error: state.error };
}
