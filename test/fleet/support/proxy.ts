import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** A loopback relay to `host:port` that can lose its connections on cue. */
export async function startProxy(address: string) {
  const { hostname, port } = new URL(`tcp://${address}`);
  const sockets = new Set<Socket>();
  let trap: { text: string; sprung: () => unknown } | undefined;
  let down = false;
  const server = createServer({ noDelay: true }, (client) => {
    if (down) return void client.destroy();
    const upstream = connect({ host: hostname, port: Number(port), noDelay: true });
    for (const socket of [client, upstream]) {
      sockets.add(socket);
      socket.on("error", () => {});
      socket.on("close", () => {
        sockets.delete(socket);
        client.destroy();
        upstream.destroy();
      });
    }
    let caught: typeof trap;
    client.on("data", (data) => {
      if (trap && data.includes(trap.text)) [caught, trap] = [trap, undefined];
      upstream.write(data);
    });
    upstream.on("data", async (data) => {
      if (!caught) return void client.write(data);
      // PostgreSQL's "ready for query", which follows the commit.
      if (!data.includes("Z\0\0\0\x05I")) return;
      await caught.sprung();
      client.destroy();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const setDown = (value: boolean) => {
    down = value;
    if (down) for (const socket of sockets) socket.destroy();
  };
  return {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    setDown,
    /** Lets the next statement with `text` commit, runs `meanwhile`, and drops its reply. */
    loseReplyTo: (text: string, meanwhile?: () => unknown) =>
      new Promise<void>((resolve) => {
        trap = { text, sprung: () => Promise.resolve(meanwhile?.()).then(() => resolve()) };
      }),
    async stop() {
      setDown(true);
      await once(server.close(), "close");
    },
  };
}

export async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}
