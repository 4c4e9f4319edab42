import type { AnyChild, Child } from "../engine/child.js";
import type { Flow } from "../engine/flow.js";

/**
 * One signature for each length, since a variadic tuple would leave inline functions untyped. For
 * more than twenty nodes, nest sequences or pass an array.
 */
// biome-ignore format: one line for each length reads as a table
export interface Sequential {
  <T>(): Flow<T, T>;
  /** A list built at run time, whose neighbours are not checked against each other. */
  // biome-ignore lint/suspicious/noExplicitAny: nothing is known of a list's ends
  <I = any, O = any>(nodes: readonly AnyChild[]): Flow<I, O>;
  <I, A>(a: Child<I, A>): Flow<I, A>;
  <I, A, B>(a: Child<I, A>, b: Child<A, B>): Flow<I, B>;
  <I, A, B, C>(a: Child<I, A>, b: Child<A, B>, c: Child<B, C>): Flow<I, C>;
  <I, A, B, C, D>(a: Child<I, A>, b: Child<A, B>, c: Child<B, C>, d: Child<C, D>): Flow<I, D>;
  <I, A, B, C, D, E>(a: Child<I, A>, b: Child<A, B>, c: Child<B, C>, d: Child<C, D>, e: Child<D, E>): Flow<I, E>;
  <I, A, B, C, D, E, F>(a: Child<I, A>, b: Child<A, B>, c: Child<B, C>, d: Child<C, D>, e: Child<D, E>, f: Child<E, F>): Flow<I, F>;
  <I, A, B, C, D, E, F, G>(a: Child<I, A>, b: Child<A, B>, c: Child<B, C>, d: Child<C, D>, e: Child<D, E>, f: Child<E, F>, g: Child<F, G>): Flow<I, G>;
  <I, A, B, C, D, E, F, G, H>(a: Child<I, A>, b: Child<A, B>, c: Child<B, C>, d: Child<C, D>, e: Child<D, E>, f: Child<E, F>, g: Child<F, G>, h: Child<G, H>): Flow<I, H>;
  <I, A, B, C, D, E, F, G, H, J>(a: Child<I, A>, b: Child<A, B>, c: Child<B, C>, d: Child<C, D>, e: Child<D, E>, f: Child<E, F>, g: Child<F, G>, h: Child<G, H>, j: Child<H, J>): Flow<I, J>;
  <I, A, B, C, D, E, F, G, H, J, K>(a: Child<I, A>, b: Child<A, B>, c: Child<B, C>, d: Child<C, D>, e: Child<D, E>, f: Child<E, F>, g: Child<F, G>, h: Child<G, H>, j: Child<H, J>, k: Child<J, K>): Flow<I, K>;
  <I, A, B, C, D, E, F, G, H, J, K, L>(a: Child<I, A>, b: Child<A, B>, c: Child<B, C>, d: Child<C, D>, e: Child<D, E>, f: Child<E, F>, g: Child<F, G>, h: Child<G, H>, j: Child<H, J>, k: Child<J, K>, l: Child<K, L>): Flow<I, L>;
  <I, A, B, C, D, E, F, G, H, J, K, L, M>(a: Child<I, A>, b: Child<A, B>, c: Child<B, C>, d: Child<C, D>, e: Child<D, E>, f: Child<E, F>, g: Child<F, G>, h: Child<G, H>, j: Child<H, J>, k: Child<J, K>, l: Child<K, L>, m: Child<L, M>): Flow<I, M>;
  <I, A, B, C, D, E, F, G, H, J, K, L, M, N>(a: Child<I, A>, b: Child<A, B>, c: Child<B, C>, d: Child<C, D>, e: Child<D, E>, f: Child<E, F>, g: Child<F, G>, h: Child<G, H>, j: Child<H, J>, k: Child<J, K>, l: Child<K, L>, m: Child<L, M>, n: Child<M, N>): Flow<I, N>;
  <I, A, B, C, D, E, F, G, H, J, K, L, M, N, P>(a: Child<I, A>, b: Child<A, B>, c: Child<B, C>, d: Child<C, D>, e: Child<D, E>, f: Child<E, F>, g: Child<F, G>, h: Child<G, H>, j: Child<H, J>, k: Child<J, K>, l: Child<K, L>, m: Child<L, M>, n: Child<M, N>, p: Child<N, P>): Flow<I, P>;
  <I, A, B, C, D, E, F, G, H, J, K, L, M, N, P, Q>(a: Child<I, A>, b: Child<A, B>, c: Child<B, C>, d: Child<C, D>, e: Child<D, E>, f: Child<E, F>, g: Child<F, G>, h: Child<G, H>, j: Child<H, J>, k: Child<J, K>, l: Child<K, L>, m: Child<L, M>, n: Child<M, N>, p: Child<N, P>, q: Child<P, Q>): Flow<I, Q>;
  <I, A, B, C, D, E, F, G, H, J, K, L, M, N, P, Q, R>(a: Child<I, A>, b: Child<A, B>, c: Child<B, C>, d: Child<C, D>, e: Child<D, E>, f: Child<E, F>, g: Child<F, G>, h: Child<G, H>, j: Child<H, J>, k: Child<J, K>, l: Child<K, L>, m: Child<L, M>, n: Child<M, N>, p: Child<N, P>, q: Child<P, Q>, r: Child<Q, R>): Flow<I, R>;
  <I, A, B, C, D, E, F, G, H, J, K, L, M, N, P, Q, R, S>(a: Child<I, A>, b: Child<A, B>, c: Child<B, C>, d: Child<C, D>, e: Child<D, E>, f: Child<E, F>, g: Child<F, G>, h: Child<G, H>, j: Child<H, J>, k: Child<J, K>, l: Child<K, L>, m: Child<L, M>, n: Child<M, N>, p: Child<N, P>, q: Child<P, Q>, r: Child<Q, R>, s: Child<R, S>): Flow<I, S>;
  <I, A, B, C, D, E, F, G, H, J, K, L, M, N, P, Q, R, S, T>(a: Child<I, A>, b: Child<A, B>, c: Child<B, C>, d: Child<C, D>, e: Child<D, E>, f: Child<E, F>, g: Child<F, G>, h: Child<G, H>, j: Child<H, J>, k: Child<J, K>, l: Child<K, L>, m: Child<L, M>, n: Child<M, N>, p: Child<N, P>, q: Child<P, Q>, r: Child<Q, R>, s: Child<R, S>, t: Child<S, T>): Flow<I, T>;
  <I, A, B, C, D, E, F, G, H, J, K, L, M, N, P, Q, R, S, T, U>(a: Child<I, A>, b: Child<A, B>, c: Child<B, C>, d: Child<C, D>, e: Child<D, E>, f: Child<E, F>, g: Child<F, G>, h: Child<G, H>, j: Child<H, J>, k: Child<J, K>, l: Child<K, L>, m: Child<L, M>, n: Child<M, N>, p: Child<N, P>, q: Child<P, Q>, r: Child<Q, R>, s: Child<R, S>, t: Child<S, T>, u: Child<T, U>): Flow<I, U>;
  <I, A, B, C, D, E, F, G, H, J, K, L, M, N, P, Q, R, S, T, U, V>(a: Child<I, A>, b: Child<A, B>, c: Child<B, C>, d: Child<C, D>, e: Child<D, E>, f: Child<E, F>, g: Child<F, G>, h: Child<G, H>, j: Child<H, J>, k: Child<J, K>, l: Child<K, L>, m: Child<L, M>, n: Child<M, N>, p: Child<N, P>, q: Child<P, Q>, r: Child<Q, R>, s: Child<R, S>, t: Child<S, T>, u: Child<T, U>, v: Child<U, V>): Flow<I, V>;
}
