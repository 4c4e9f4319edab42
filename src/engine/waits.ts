import { randomId } from "../core/ids.js";
import type { FieldsOf } from "./events.js";
import type { Execution } from "./execution.js";
import type { Frame } from "./frame.js";
import type { InputRequest } from "./request.js";

/** What a step waits for. Each wait is a child frame of its step, and ends with an `Arrival`. */
export interface Wait {
  readonly type: "ask" | "sleep" | "waitFor";
  /** Tells which call a recorded wait belongs to when its step is entered again. */
  readonly signature: string;
  readonly deadline?: number;
  readonly request?: Omit<InputRequest, "chainId" | "path" | "deadline">;
  /** Its step was aborted, so nothing can arrive until the step opens it again. */
  readonly withdrawn?: boolean;
  /** The id that this same question had until it was withdrawn. */
  readonly formerId?: string;
  /** A changed question has been asked in its place. */
  readonly superseded?: boolean;
}

export type Arrival = { value: unknown } | { expired: true };

interface EarlyWakeUp {
  name: string;
  payload: unknown;
}

const EARLY = "wakeUp:";

export function waitOf(frame: Frame): Wait {
  return frame.note?.wait as Wait;
}

/** All that a chain is waiting for, and the one timer that serves their deadlines. */
export class Waits {
  readonly open = new Set<Frame>();
  private alarm: { time: number; cancel: () => void } | undefined;

  constructor(private readonly execution: Execution) {}

  get requests(): InputRequest[] {
    const requests: InputRequest[] = [];
    for (const frame of this.open) if (waitOf(frame).request) requests.push(this.requestOf(frame));
    return requests;
  }

  get hasRequest(): boolean {
    for (const frame of this.open) if (waitOf(frame).request) return true;
    return false;
  }

  get nextDeadline(): number | undefined {
    let next = Infinity;
    for (const frame of this.open) next = Math.min(next, waitOf(frame).deadline ?? Infinity);
    return next === Infinity ? undefined : next;
  }

  add(frame: Frame, wait: Wait): void {
    frame.ended = frame.woken = false;
    frame.outcome = undefined;
    frame.mark({ wait, delivered: undefined });
    const early = wait.type === "waitFor" ? this.takeEarly(wait.signature) : undefined;
    if (early) return void frame.end({ value: early.payload });
    if (wait.type === "sleep" && (wait.deadline as number) <= this.execution.clock.now()) {
      return void frame.end({ expired: true });
    }
    this.open.add(frame);
    if (wait.deadline !== undefined && wait.deadline < (this.alarm?.time ?? Infinity)) {
      this.setAlarm(wait.deadline);
    }
    if (!wait.request) return;
    const request = this.requestOf(frame);
    this.execution.journal?.asked(request);
    this.execution.publish("request.open", request.path, { request });
  }

  withdraw(frame: Frame): void {
    if (!this.open.has(frame)) return;
    frame.mark({ wait: { ...waitOf(frame), withdrawn: true } });
    this.close(frame, { reason: "withdrawn" });
  }

  answer(id: string, variables: Record<string, unknown>, by: string | undefined): void {
    // A store can accept an answer just before a failure withdraws its request, and a retry reopens it.
    const frame =
      this.findRequest(id) ?? [...this.open].find((open) => waitOf(open).formerId === id);
    if (frame) this.arrive(frame, { value: variables }, { reason: "answered", variables, by });
  }

  expire(id: string): void {
    const frame = this.findRequest(id);
    if (frame) this.arrive(frame, { expired: true });
  }

  /** Ends the sleeps, or else the oldest `waitFor` of that name, or else is kept for the next. */
  wakeUp(name: string | undefined, payload: unknown): void {
    for (const frame of [...this.open]) {
      const { type, signature } = waitOf(frame);
      if (name === undefined && type === "sleep") this.arrive(frame, { expired: true });
      if (type === "waitFor" && signature === name) {
        return void this.arrive(frame, { value: payload });
      }
    }
    if (name !== undefined) this.execution.setFact(EARLY + randomId(), { name, payload });
  }

  /** Ends the sleeps and `waitFor`s that are due. Requests are not among them: answers race those. */
  fire(now: number): void {
    for (const frame of this.due(now)) {
      if (!waitOf(frame).request) this.arrive(frame, { expired: true });
    }
  }

  dueRequests(now: number): string[] {
    return this.due(now).flatMap((frame) => waitOf(frame).request?.id ?? []);
  }

  /** Memory now has `key`, so steps that were asking for it as a parameter look again. */
  supplied(key: string): void {
    for (const frame of this.open) {
      const { request } = waitOf(frame);
      if (request?.remembered && request.parameters.some((p) => p.required && p.name === key)) {
        frame.wake();
      }
    }
  }

  /** Sets the timer for `time`, or clears it. */
  setAlarm(time: number | undefined): void {
    this.alarm?.cancel();
    this.alarm = undefined;
    if (time === undefined) return;
    const cancel = this.execution.clock.at(time, () => {
      this.alarm = undefined;
      this.execution.onDue?.();
    });
    this.alarm = { time, cancel };
  }

  private due(now: number): Frame[] {
    const deadline = (frame: Frame): number => waitOf(frame).deadline ?? Infinity;
    return [...this.open]
      .filter((frame) => deadline(frame) <= now)
      .sort((a, b) => deadline(a) - deadline(b));
  }

  private findRequest(id: string): Frame | undefined {
    const matches = (frame: Frame): boolean => !frame.ended && frame.note?.wait?.request?.id === id;
    for (const frame of this.open) if (matches(frame)) return frame;
    return this.execution.root?.subtree().find(matches);
  }

  private arrive(frame: Frame, arrival: Arrival, closing: Closing = { reason: "expired" }): void {
    const step = frame.parent as Frame;
    frame.mark({ arrived: ++step.position });
    this.execution.journal?.changed(step);
    frame.end(arrival);
    if (!this.open.has(frame)) return;
    this.close(frame, closing);
    frame.wake();
  }

  private close(frame: Frame, closing: Closing): void {
    this.open.delete(frame);
    const requestId = waitOf(frame).request?.id;
    if (requestId === undefined) return;
    this.execution.journal?.closed(requestId);
    const { path } = frame.parent as Frame;
    this.execution.publish("request.close", path, { requestId, ...closing });
  }

  private takeEarly(name: string): EarlyWakeUp | undefined {
    for (const [key, fact] of this.execution.facts) {
      if (key.startsWith(EARLY) && (fact as EarlyWakeUp).name === name) {
        this.execution.setFact(key, undefined);
        return fact as EarlyWakeUp;
      }
    }
    return undefined;
  }

  private requestOf(frame: Frame): InputRequest {
    const { request, deadline } = waitOf(frame);
    const { id, ...rest } = request as NonNullable<Wait["request"]>;
    return {
      id,
      chainId: this.execution.id,
      path: (frame.parent as Frame).path,
      ...rest,
      deadline,
    };
  }
}

type Closing = Omit<FieldsOf<"request.close">, "requestId">;
