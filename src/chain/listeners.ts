import { FlowError } from "../core/errors.js";
import type { ChainEvent } from "../core/events.js";
import type { InputRequest, Parameter } from "../core/request.js";
import { callSafely, type EngineSettings, report } from "../engine/index.js";

export function checkListener(listener: unknown): void {
  if (typeof listener === "function") return;
  throw new FlowError("INVALID_ARGUMENT", "A listener must be a function.");
}

type Answerer<Handle> = (chain: Handle, parameters: Parameter[], request: InputRequest) => unknown;

/** The listeners of one handle, and the answers they are working on. */
export class Listeners<Handle> {
  readonly events = new Set<(event: ChainEvent, chain: Handle) => unknown>();
  /** Each input listener, with the open requests it has been told of. */
  readonly inputs = new Map<Answerer<Handle>, Set<string>>();
  /** The request whose listener is being called at this very moment. */
  offering: string | undefined;
  /** Calls of input listeners that have not returned. */
  private readonly working = new Set<{ request: string; done?: Promise<void>; claimed?: true }>();

  constructor(
    private readonly chain: Handle,
    private readonly settings: EngineSettings,
  ) {}

  get isAnswering(): boolean {
    return this.working.size > 0;
  }

  readonly hear = (event: ChainEvent): void => {
    for (const listener of this.events)
      callSafely(this.settings, () => listener(event, this.chain));
    if (event.type === "request.open") this.offer([event.request]);
    if (event.type === "request.close") {
      for (const told of this.inputs.values()) told.delete(event.requestId);
    }
  };

  offer(requests: readonly InputRequest[]): void {
    for (const [listener, told] of this.inputs) {
      for (const request of requests) {
        if (told.has(request.id)) continue;
        told.add(request.id);
        this.call(listener, request);
      }
    }
  }

  /** This handle is answering the request, so its listener is worth waiting for once it closes. */
  claim(request: string): void {
    for (const call of this.working) if (call.request === request) call.claimed = true;
  }

  /** The listeners to wait for. One whose request closed without it may never return. */
  pending(open: readonly InputRequest[]): Promise<void>[] {
    const ids = new Set(open.map(({ id }) => id));
    const calls = [...this.working].filter(({ request, claimed }) => claimed || ids.has(request));
    return calls.flatMap(({ done }) => done ?? []);
  }

  private call(listener: Answerer<Handle>, request: InputRequest): void {
    const call: { request: string; done?: Promise<void> } = { request: request.id };
    this.working.add(call);
    const outer = this.offering;
    this.offering = request.id;
    call.done = (async () => {
      try {
        await listener(this.chain, request.parameters, request);
      } catch (error) {
        report(this.settings, error);
      }
      this.working.delete(call);
    })();
    this.offering = outer;
  }
}
