import type { Middleware } from "../../chain/index.js";
import type { Store } from "../../journal/index.js";

interface Owner {
  name: string;
  middleware?: readonly Middleware[];
}

/** The middleware for one runtime of several flows, where each flow gets only that of its module. */
export function middlewareOf(
  flows: readonly Owner[],
  store: Store,
): readonly Middleware[] | undefined {
  const shared = flows[0]?.middleware;
  if (flows.every(({ middleware }) => middleware === shared)) return shared;
  return flows.flatMap(({ name, middleware = [] }) =>
    middleware.map(
      (own): Middleware =>
        async (call, next) =>
          (await store.head(call.ctx.chainId))?.flow === name ? own(call, next) : next(),
    ),
  );
}
