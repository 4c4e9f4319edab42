interface Dispatcher {
  dispatch(options: object, handler: unknown): boolean;
}

/** Where Node's `fetch` keeps its connections, and where a program sets a proxy. */
const GLOBAL_DISPATCHER = Symbol.for("undici.globalDispatcher.1");

const dispatcher: Dispatcher = {
  dispatch: (options, handler) =>
    (Reflect.get(globalThis, GLOBAL_DISPATCHER) as Dispatcher).dispatch(
      { ...options, headersTimeout: 0, bodyTimeout: 0 },
      handler,
    ),
};

/** `fetch` without Node's own limit of five minutes of silence, so that `stallTimeout` alone decides. */
export const patientFetch: typeof fetch = (url, init) =>
  fetch(url, { ...init, dispatcher } as RequestInit);
