// Where the daemon is, by the rules of the command line.
import { execFile, type ExecFileException } from "node:child_process";
import { closeSync, mkdirSync, openSync, readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

import { encoding } from "./call.js";
import { InvalidRequestError, ProgramError, UnreachableError } from "./errors.js";

export interface EndpointOptions {
  /** By default UNCLONE_URL, and without that the local daemon. */
  url?: string;
  /** By default UNCLONE_API_KEY. */
  apiKey?: string;
  /** The local daemon's folder, in place of UNCLONE_HOME. */
  home?: string;
}

interface Finished {
  clean: boolean;
  output: string;
}

const LONGEST_SOCKET_ADDRESS = 107;

const variable = (name: string) => process.env[name] || undefined;

function defaultHome(): string {
  const state = variable("XDG_STATE_HOME") ?? join(homedir(), ".local/state");
  return variable("UNCLONE_HOME") ?? join(state, "unclone");
}

function checkedUrl(given: string): URL {
  const text = given.includes("://") ? given : `http://${given}`;
  if (URL.canParse(text) && /^https?:[^@?#]+$/.test(text)) return new URL(text);
  // It is not quoted, as what is wrong with it may be a password.
  throw new InvalidRequestError("the URL must be http[s]://HOST[:PORT][/PATH], with no password");
}

function authority(): Buffer | undefined {
  const path = variable("UNCLONE_CA_CERT");
  try {
    return path ? readFileSync(path) : undefined;
  } catch (cause) {
    throw new InvalidRequestError(`cannot read UNCLONE_CA_CERT: ${(cause as Error).message}`);
  }
}

/** Runs `unclone`. Status 1 is a finding, and no failure. */
function run(env: NodeJS.ProcessEnv, command: string, rest: string[]): Promise<Finished> {
  return new Promise((succeed, fail) => {
    const ended = (error: ExecFileException | null, output: string, said: string) => {
      if (!error || error.code === 1) return succeed({ clean: !error, output });
      const message =
        typeof error.code === "string"
          ? `cannot run 'unclone' from PATH: ${error.code}`
          : `'unclone ${command}' failed: ${said.trim().slice(-2000)}`;
      fail(new ProgramError(message));
    };
    encoding(() => execFile("unclone", [command, ...rest], { env, maxBuffer: 1 << 28 }, ended));
  });
}

export class Endpoint {
  /** Undefined if the daemon is reached by a URL. */
  readonly home: string | undefined;
  readonly #url: URL;
  readonly #key: string;
  readonly #agent: http.Agent;
  #folder: number | undefined;

  constructor(options: EndpointOptions) {
    if (options.url && options.home) throw new InvalidRequestError("give either url or home");
    const url = options.url || (options.home ? undefined : variable("UNCLONE_URL"));
    this.home = url ? undefined : resolve(options.home || defaultHome());
    this.#url = checkedUrl(url ?? "localhost");
    this.#key = (options.apiKey ?? variable("UNCLONE_API_KEY") ?? "").trim();
    if (!/^[!-~]*$/.test(this.#key)) {
      throw new InvalidRequestError("the API key holds a character that no key has");
    }
    // Idle connections are given up well before the daemon would close one under a request.
    const reuse = { keepAlive: true, timeout: 5000 };
    this.#agent = this.isTls ? new https.Agent({ ...reuse, ca: authority() }) : new http.Agent(reuse);
  }

  get isTls(): boolean {
    return this.#url.protocol === "https:";
  }

  toString(): string {
    return this.home ? join(this.home, "unclone.sock") : this.#url.href;
  }

  close(): void {
    this.#agent.destroy();
    if (this.#folder !== undefined) closeSync(this.#folder);
    this.#folder = undefined;
  }

  request(method: string, target: string, headers: http.OutgoingHttpHeaders): http.ClientRequest {
    return (this.isTls ? https : http).request(this.#url, {
      method,
      path: this.#url.pathname.replace(/\/+$/, "") + target,
      headers: this.#key ? { ...headers, Authorization: `Bearer ${this.#key}` } : headers,
      agent: this.#agent,
      socketPath: this.home && this.#socketAddress(this.home),
    });
  }

  /** Runs `unclone` on the daemon's home. */
  async program(command: string, options: string[] = [], anywhere = false): Promise<Finished> {
    if (!this.home && !anywhere) {
      throw new ProgramError(`'unclone ${command}' works only on the daemon's own host`);
    }
    const local = { UNCLONE_HOME: this.home, UNCLONE_URL: "", UNCLONE_API_KEY: "" };
    return run({ ...process.env, ...(this.home ? local : {}) }, command, options);
  }

  /** An address is short, so a deep home is named by a descriptor. */
  #socketAddress(home: string): string {
    if (Buffer.byteLength(this.toString()) <= LONGEST_SOCKET_ADDRESS) return this.toString();
    try {
      if (this.#folder === undefined) mkdirSync(home, { recursive: true, mode: 0o700 });
      this.#folder ??= openSync(home, "r");
    } catch (cause) {
      throw new UnreachableError(`cannot open the home: ${(cause as Error).message}`);
    }
    return `/proc/self/fd/${this.#folder}/unclone.sock`;
  }
}
