import { assign, createActor, createMachine, fromPromise, toPromise } from "xstate";
import { ROUTES, range } from "../workloads.js";

const addOne = fromPromise(async ({ input }) => input + 1);
const keep = assign({ n: ({ event }) => event.output });

/** A step is a state that invokes a promise, which is how XState runs asynchronous work. */
const invoking = (src, target) => ({
  invoke: { src, input: ({ context }) => context.n, onDone: { target, actions: keep } },
});

function running(initial, states) {
  const machine = createMachine({
    context: ({ input }) => ({ n: input }),
    initial,
    states: { ...states, done: { type: "final" } },
    output: ({ context }) => context.n,
  });
  return (input) => toPromise(createActor(machine, { input }).start());
}

function inOrder(actors) {
  const after = (index) => (index + 1 < actors.length ? `s${index + 1}` : "done");
  const states = actors.map((actor, index) => [`s${index}`, invoking(actor, after(index))]);
  return running("s0", Object.fromEntries(states));
}

export const sequence = (size) => inOrder(range(size).map(() => addOne));

export function loop(size) {
  const onDone = [
    { guard: ({ event }) => event.output >= size, target: "done", actions: keep },
    { target: "add", reenter: true, actions: keep },
  ];
  return running("add", { add: { invoke: { ...invoking(addOne).invoke, onDone } } });
}

export function fanOut(size) {
  const spawnAll = assign(({ context, spawn }) => ({
    left: size,
    children: context.n.map((input) => spawn(addOne, { input })),
  }));
  const collect = assign({
    n: ({ context }) => context.children.map((child) => child.getSnapshot().output),
  });
  const onChildDone = [
    { guard: ({ context }) => context.left === 1, target: "done", actions: collect },
    { actions: assign({ left: ({ context }) => context.left - 1 }) },
  ];
  return running("all", { all: { entry: spawnAll, on: { "xstate.done.actor.*": onChildDone } } });
}

export function branch() {
  const always = ROUTES.map((target, k) => ({ guard: ({ context }) => context.n === k, target }));
  const runner = (k) => fromPromise(async ({ input }) => input + k);
  const runners = ROUTES.map((key, k) => [key, invoking(runner(k), "done")]);
  return running("choose", { choose: { always }, ...Object.fromEntries(runners) });
}

export const waiting = (wait) => inOrder([addOne, fromPromise(({ input }) => wait(input)), addOne]);
