import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { chownSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { Connection } from "@temporalio/client";
import pg from "pg";
import { launch, type Process, until } from "./processes.js";
import { findPrograms, isRoot } from "./programs.js";
import { freePort, startProxy } from "./proxy.js";

export const uniqueName = () => `fleet_${randomBytes(6).toString("hex")}`;

interface Server {
  address: string;
  /** Kills it, runs `meanwhile`, and starts it again. One that is not ours is cut off instead. */
  restart(meanwhile?: () => Promise<unknown>): Promise<void>;
  stop(): Promise<void>;
}

const aWhile = () => setTimeout(2000);

async function borrow(address: string): Promise<Server> {
  const proxy = await startProxy(address);
  return {
    ...proxy,
    async restart(meanwhile = aWhile) {
      proxy.setDown(true);
      await meanwhile().finally(() => proxy.setDown(false));
    },
  };
}

async function supervise(
  name: string,
  { address, folder }: { address: string; folder: string },
  start: () => Process,
  probe: () => Promise<unknown>,
): Promise<Server> {
  let child: Process;
  const up = async () => {
    child = start();
    await until(`${name} to start`, () => {
      if (!child.isRunning()) throw new Error(`${name} did not start:\n${child.output()}`);
      return probe().catch(() => false);
    });
  };
  await up();
  return {
    address,
    async restart(meanwhile = aWhile) {
      await child.kill();
      await meanwhile().finally(up);
    },
    async stop() {
      await child.kill();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

export async function sql(url: string, text: string, values?: unknown[]) {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

async function ownPostgres(url: URL) {
  const bin = findPrograms("postgres");
  const folder = mkdtempSync(join(tmpdir(), "batonflow-postgres-"));
  const idOf = (flag: string) => Number(execFileSync("id", [flag, "nobody"]));
  const user = isRoot ? { uid: idOf("-u"), gid: idOf("-g") } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  const options = { cwd: folder, ...user };
  writeFileSync(join(folder, "password"), url.password);
  const init = "-D data -U fleet --pwfile password -A scram-sha-256 -E UTF8 --locale C --no-sync";
  execFileSync(join(bin, "initdb"), init.split(" "), { ...options, stdio: "pipe" });
  const args = `-D data -h 127.0.0.1 -p ${url.port} -c unix_socket_directories=`.split(" ");
  // SIGQUIT is an immediate shutdown: the next start has to recover as after a crash.
  const start = () => launch(join(bin, "postgres"), args, { ...options, fatal: "SIGQUIT" });
  const probe = () => sql(url.href, "SELECT 1");
  return supervise("PostgreSQL", { address: url.host, folder }, start, probe);
}

export async function startPostgres() {
  const given = process.env.FLEET_POSTGRES_URL;
  const url = new URL(
    given ?? `postgres://fleet:${uniqueName()}@127.0.0.1:${await freePort()}/postgres`,
  );
  if (given) await sql(given, "SELECT 1");
  const server = await (given ? borrow(`${url.hostname}:${url.port || 5432}`) : ownPostgres(url));
  url.host = server.address;
  const schemas: string[] = [];
  return {
    ...server,
    url: url.href,
    sql: (text: string, values?: unknown[]) => sql(url.href, text, values),
    /** A schema that does not exist yet, and its URL. */
    fresh() {
      const schema = uniqueName();
      schemas.push(schema);
      const withSchema = new URL(url);
      withSchema.searchParams.set("schema", schema);
      return { schema, url: withSchema.href };
    },
    async stop() {
      for (const name of given ? schemas : []) {
        await sql(url.href, `DROP SCHEMA IF EXISTS ${name} CASCADE`);
      }
      await server.stop();
    },
  };
}

async function reachTemporal(address: string) {
  const connection = await Connection.connect({ address, connectTimeout: 2000 });
  const described = connection.workflowService.describeNamespace({ namespace: "default" });
  return described.finally(() => connection.close());
}

export async function startTemporal() {
  const given = process.env.FLEET_TEMPORAL_ADDRESS;
  if (given) return reachTemporal(given).then(() => borrow(given));
  const program = join(findPrograms("temporal"), "temporal");
  const folder = mkdtempSync(join(tmpdir(), "batonflow-temporal-"));
  const port = await freePort();
  const address = `127.0.0.1:${port}`;
  const args = [
    ...`server start-dev --headless --ip 127.0.0.1 --port ${port} --log-level error`.split(" "),
    ...["--db-filename", join(folder, "temporal.db")],
    ...["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL"],
    ...["--dynamic-config-value", "frontend.enableServerVersionCheck=false"],
  ];
  const start = () => launch(program, args);
  return supervise("Temporal", { address, folder }, start, () => reachTemporal(address));
}

export type Postgres = Awaited<ReturnType<typeof startPostgres>>;
export type Temporal = Awaited<ReturnType<typeof startTemporal>>;
