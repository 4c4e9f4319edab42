export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export const medians = (samples) => ({
  cpu: median(samples.map(({ cpu }) => cpu)),
  wall: median(samples.map(({ wall }) => wall)),
});

/** Microseconds that `work` takes. CPU time covers every thread, so garbage collection counts. */
export async function timed(work) {
  const cpuBefore = process.cpuUsage();
  const wallBefore = performance.now();
  await work();
  const wall = (performance.now() - wallBefore) * 1000;
  const { user, system } = process.cpuUsage(cpuBefore);
  return { cpu: user + system, wall };
}
