import {
  allowOwnFields,
  CHAIN_OPTION_NAMES,
  Chain,
  type ChainOptions,
  ENGINE,
  ENGINE_VERSION,
  type InputListener,
  type Listener,
  type MemoryView,
  NODE,
} from "../chain/index.js";
import { FlowError } from "../core/errors.js";
import { checkName, checkSlips } from "../core/options.js";
import { isWithin, withoutRounds } from "../core/path.js";
import { isPlainObject } from "../core/plain.js";
import { ChainStatus } from "../core/status.js";
import { callSafely } from "../engine/index.js";
import { type AnyChild, type Frame, type Node, toFlow, toNode } from "./kit.js";
import { LOOP_OPTION_NAMES } from "./loop.js";

export type BuilderArguments<Options> =
  readonly AnyChild[] | readonly [...nodes: AnyChild[], options: Options & BuilderOptions];

interface BuilderOptions extends ChainOptions {
  /** Its segment in paths. */
  name?: string;
}

const BUILDER_OPTION_NAMES = ["concurrency", ...LOOP_OPTION_NAMES];

/** Listeners that pass events on to an inner chain, and so must not be passed any themselves. */
const forwarders = new WeakSet<Listener | InputListener>();

/** A chain whose flow is put together at run time, and which can be a node of another. */
export abstract class ChainBuilder<Options> extends Chain {
  readonly #children: unknown[] = [];
  /** @internal */
  readonly [ENGINE] = ENGINE_VERSION;
  readonly #options: Options & BuilderOptions;
  #node: Node | undefined;
  #outer: Chain | undefined;
  /** For each outer chain it is part of, the paths at which it is running there. */
  readonly #places = new WeakMap<Chain, Set<string>>();

  /** `known` are the names in `Options`. */
  constructor(args: BuilderArguments<Options>, known: readonly string[]) {
    const last = args.at(-1);
    const hasOptions = isPlainObject(last) && !("run" in last) && !(NODE in last);
    const options = (hasOptions ? last : {}) as Options & BuilderOptions;
    const others = BUILDER_OPTION_NAMES.filter((name) => !known.includes(name));
    const mistakes = Object.fromEntries(
      others.map((name) => [name, "It is for another kind of chain."]),
    );
    checkSlips(new.target.name, options, [...known, "name", ...CHAIN_OPTION_NAMES], mistakes);
    const flow = { [ENGINE]: ENGINE_VERSION };
    Object.defineProperty(flow, NODE, { get: () => this[NODE] });
    super(flow as unknown as AnyChild, options);
    this.#options = options;
    if (options.name !== undefined) checkName("A chain's name", options.name);
    for (const node of (hasOptions ? args.slice(0, -1) : args).flat())
      this.addNode(node as AnyChild);
  }

  override get flow(): string {
    // Reading its own node would put an end to `addNode`.
    return this.#options.name ?? this.compose([], this.#options).kind;
  }

  /** The memory of the chain that it last ran in: its own, or an outer one's. */
  override get memory(): MemoryView {
    return this.#outer?.memory ?? super.memory;
  }

  /** Adds a node at the end. Nodes cannot be added once the chain has run or been made part of a flow. */
  addNode(node: AnyChild): this {
    if (node instanceof ChainBuilder && node.#contains(this)) {
      const message = "A chain cannot be a node of itself, directly or through another chain.";
      throw new FlowError("INVALID_FLOW", message);
    }
    if (this.#node || this.status !== ChainStatus.READY) {
      const message = "This chain has started or is part of a flow, so no node can be added to it.";
      throw new FlowError("INVALID_STATE", message);
    }
    // An inner chain is read late, so that it can still get nodes after it has been added.
    const isBuilder = node instanceof ChainBuilder;
    this.#children.push(isBuilder ? node : toFlow(toNode(node, "addNode")));
    return this;
  }

  get [NODE](): object {
    if (!this.#node) {
      const inner = this.compose(this.#children, this.#options);
      const start = (frame: Frame, input: unknown): void => {
        this.#outer = frame.handle === this ? undefined : (frame.handle as Chain | undefined);
        if (this.#outer) this.#listenTo(this.#outer, frame);
        inner.start(frame, input);
      };
      const onFirstEntry = (frame: Frame, input: unknown): void => {
        if (frame.handle !== this && this.#options.memory) frame.remember(this.#options.memory);
        if (isPlainObject(input)) frame.remember(input);
      };
      const saveAs = ({ name, isAnonymous }: Node) => (isAnonymous ? undefined : name);
      this.#node = { ...inner, name: this.#options.name, start, onFirstEntry, saveAs };
    }
    return this.#node;
  }

  /** @internal */
  protected abstract compose(children: readonly unknown[], options: Options): Node;

  #contains(chain: object): boolean {
    const builders = new Set<ChainBuilder<unknown>>([this]);
    for (const builder of builders) {
      for (const child of builder.#children) if (child instanceof ChainBuilder) builders.add(child);
    }
    return builders.has(chain as ChainBuilder<unknown>);
  }

  /** Has this chain's listeners hear its own part of `outer`. They get `outer` as their chain. */
  #listenTo(outer: Chain, frame: Frame): void {
    const { events, inputs } = this.listeners;
    if (events.size === 0 && inputs.size === 0) return;
    const known = this.#places.get(outer);
    const places = known ?? new Set<string>();
    this.#places.set(outer, places.add(withoutRounds(frame.path)));
    if (known) return;
    const isOurs = (path: string): boolean => {
      const place = withoutRounds(path);
      return [...places].some((each) => isWithin(place, each));
    };
    const own = <L extends Listener | InputListener>(all: Iterable<L>): L[] =>
      [...all].filter((listener) => !forwarders.has(listener));
    const hear: Listener = (event) => {
      for (const listener of isOurs(event.path) ? own(events) : []) {
        callSafely(frame.settings, () => listener(event, outer));
      }
    };
    const answer: InputListener = (chain, parameters, request) => {
      const listeners = isOurs(request.path) ? own(inputs.keys()) : [];
      return Promise.all(listeners.map((listener) => listener(chain, parameters, request)));
    };
    forwarders.add(hear).add(answer);
    // `on` would wrap it, and it could then not be told from a builder's own listeners.
    if (outer instanceof ChainBuilder) outer.listeners.events.add(hear);
    else outer.on(hear);
    outer.onInput(answer);
  }
}
allowOwnFields(ChainBuilder.prototype, ["flow"]);
