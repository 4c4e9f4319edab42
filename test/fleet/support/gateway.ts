import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { connect, createSecureServer, type Http2Session } from "node:http2";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

function makeCertificates() {
  const cwd = mkdtempSync(join(tmpdir(), "batonflow-tls-"));
  const make = (name: string, extra: string) => {
    const args = `req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=${name} -keyout ${name}.key -out ${name}.pem${extra}`;
    execFileSync("openssl", args.split(" "), { cwd, stdio: "pipe" });
    const read = (extension: string) => readFileSync(join(cwd, `${name}.${extension}`), "utf8");
    return { cert: read("pem"), key: read("key") };
  };
  const signed =
    " -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:temporal.test";
  const made = {
    ca: make("ca", "").cert,
    server: make("server", signed),
    client: make("client", signed),
  };
  rmSync(cwd, { recursive: true });
  return made;
}

/** Stands in front of the development server, which has neither TLS nor keys, and demands both. */
export async function startGateway(address: string, apiKey: string) {
  const { ca, server: identity, client } = makeCertificates();
  const upstream = connect(`http://${address}`).on("error", () => {});
  const sessions = new Set<Http2Session>([upstream]);
  const server = createSecureServer({ ...identity, ca, requestCert: true });
  server.on("session", (session) => sessions.add(session));
  server.on("stream", (stream, headers) => {
    stream.on("error", () => {});
    if (headers.authorization !== `Bearer ${apiKey}`) {
      const refusal = { "grpc-status": "16", "grpc-message": "bad key" };
      return stream.respond(
        { "content-type": "application/grpc", ...refusal },
        { endStream: true },
      );
    }
    const call = upstream.request({ ...headers, ":scheme": "http" }).on("error", () => {});
    let trailers = {};
    call.on("trailers", (given) => (trailers = given));
    call.on("response", (response) => {
      if (stream.destroyed) return;
      if (response["grpc-status"]) return stream.respond(response, { endStream: true });
      stream.respond(response, { waitForTrailers: true });
      call.pipe(stream).on("wantTrailers", () => stream.sendTrailers(trailers));
    });
    stream.on("close", () => call.close()).pipe(call);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    tls: { ca, ...client, serverName: "temporal.test" },
    stop() {
      for (const session of sessions) session.destroy();
      server.close();
    },
  };
}
