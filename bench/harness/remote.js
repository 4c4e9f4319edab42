import { fork } from "node:child_process";
import { once } from "node:events";

export class TooSlow extends Error {}

/** The parent's end of a sampler process. */
export class Remote {
  #child;
  #exited;

  static async start(args, nodeOptions = []) {
    const remote = new Remote();
    remote.#child = fork(new URL("sampler.js", import.meta.url), args, {
      execArgv: ["--expose-gc", "--no-warnings", ...nodeOptions],
      // Only the report goes to standard output.
      stdio: ["ignore", 2, 2, "ipc"],
    });
    remote.#exited = once(remote.#child, "exit");
    await remote.#reply();
    return remote;
  }

  /** A command that outlasts `seconds` ends the process and rejects with `TooSlow`. */
  async ask(command, argument, seconds = 120) {
    this.#child.send([command, argument]);
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), seconds * 1000);
    try {
      return await this.#reply();
    } catch (error) {
      throw this.#child.killed ? new TooSlow() : error;
    } finally {
      clearTimeout(timer);
    }
  }

  async stop() {
    if (this.#child.connected) this.#child.disconnect();
    await this.#exited;
  }

  async #reply() {
    const [message] = await Promise.race([once(this.#child, "message"), this.#exited]);
    if (message !== null && typeof message === "object") return message.reply;
    throw new Error(`The sampler failed: ${this.#child.spawnargs.slice(-4).join(" ")}`);
  }
}
