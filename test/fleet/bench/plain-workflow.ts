import { proxyActivities } from "@temporalio/workflow";

const { addOne } = proxyActivities<{ addOne(n: number): Promise<number> }>({
  startToCloseTimeout: "1 minute",
});

export async function plain(steps: number): Promise<number> {
  let n = 0;
  for (let i = 0; i < steps; i++) n = await addOne(n);
  return n;
}
