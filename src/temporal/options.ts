import { readFileSync } from "node:fs";
import { FlowError, messageOf } from "../core/errors.js";
import { checkName, checkOptions } from "../core/options.js";

/** Certificates and keys are PEM, as text or bytes. */
export interface TemporalTls {
  /** The authority to trust instead of the system's. */
  ca?: string | Uint8Array;
  /** The client's certificate, for mutual TLS. Needs `key`. */
  cert?: string | Uint8Array;
  key?: string | Uint8Array;
  /** The name to expect in the server's certificate, if it is not the address's host. */
  serverName?: string;
}

/** An option that is left out is read from the environment variable named beside it. */
export interface TemporalOptions {
  /** `host:port` of the Temporal service. `TEMPORAL_ADDRESS`. */
  address?: string;
  /** `TEMPORAL_NAMESPACE`, or else `"default"`. */
  namespace?: string;
  /** All its workers must share one store. `TEMPORAL_TASK_QUEUE`, or else `"batonflow"`. */
  taskQueue?: string;
  /** On by default with an API key or a certificate. `TEMPORAL_TLS` and `TEMPORAL_TLS_*`. */
  tls?: boolean | TemporalTls;
  /** `TEMPORAL_API_KEY`. */
  apiKey?: string;
}

interface SdkTls {
  serverRootCACertificate?: Buffer;
  serverNameOverride?: string;
  clientCertPair?: { crt: Buffer; key: Buffer };
}

export interface Target {
  readonly namespace: string;
  readonly taskQueue: string;
  /** In the form that both of the SDK's connections take. */
  readonly connection: { address: string; tls: SdkTls | boolean; apiKey: string | undefined };
}

function refuse(message: string): never {
  throw new FlowError("INVALID_ARGUMENT", message);
}

function variable(name: string): string | undefined {
  return process.env[`TEMPORAL_${name}`] || undefined;
}

function fileIn(name: string): Buffer | undefined {
  const path = variable(name);
  try {
    return path === undefined ? undefined : readFileSync(path);
  } catch (error) {
    return refuse(`TEMPORAL_${name} names a file that cannot be read: ${messageOf(error)}`);
  }
}

function tlsFromEnvironment(): boolean | TemporalTls | undefined {
  const flag = variable("TLS")?.toLowerCase();
  if (flag === "false" || flag === "0") return false;
  if (flag && flag !== "true" && flag !== "1") refuse("TEMPORAL_TLS must be true or false.");
  const tls = {
    ca: fileIn("TLS_SERVER_CA_CERT_PATH"),
    cert: fileIn("TLS_CLIENT_CERT_PATH"),
    key: fileIn("TLS_CLIENT_KEY_PATH"),
    serverName: variable("TLS_SERVER_NAME"),
  };
  if (Object.values(tls).some(Boolean)) return tls;
  return flag ? true : undefined;
}

function sdkTls(tls: boolean | TemporalTls): SdkTls | boolean {
  if (typeof tls === "boolean") return tls;
  checkOptions("tls", tls, ["ca", "cert", "key", "serverName"], "INVALID_ARGUMENT");
  const { ca, cert, key, serverName } = tls;
  if (!cert !== !key) refuse("A client certificate for Temporal needs both cert and key.");
  return {
    serverRootCACertificate: ca ? Buffer.from(ca) : undefined,
    serverNameOverride: serverName,
    clientCertPair: cert && key ? { crt: Buffer.from(cert), key: Buffer.from(key) } : undefined,
  };
}

export function targetOf(options: TemporalOptions): Target {
  const known = ["address", "namespace", "taskQueue", "tls", "apiKey"];
  checkOptions("temporal", options, known, "INVALID_ARGUMENT");
  const {
    address = variable("ADDRESS"),
    namespace = variable("NAMESPACE") ?? "default",
    taskQueue = variable("TASK_QUEUE") ?? "batonflow",
    apiKey = variable("API_KEY"),
    tls = tlsFromEnvironment() ?? apiKey !== undefined,
  } = options;
  // Neither message repeats the value, which may be or hold a secret.
  if (typeof address !== "string" || !/^([\w.-]+|\[[\da-f:.]+\])(:\d{1,5})?$/i.test(address)) {
    refuse(`Temporal's address must be a host and port, such as "temporal.internal:7233".`);
  }
  if (apiKey !== undefined && (typeof apiKey !== "string" || !/^[!-~]+$/.test(apiKey))) {
    refuse("Temporal's API key must be ASCII text without spaces or line breaks.");
  }
  return {
    namespace: checkName("namespace", namespace, "INVALID_ARGUMENT"),
    taskQueue: checkName("taskQueue", taskQueue, "INVALID_ARGUMENT"),
    connection: { address, apiKey, tls: sdkTls(tls) },
  };
}
