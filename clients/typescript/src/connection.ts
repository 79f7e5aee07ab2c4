// Making calls over HTTP.
import type { ClientRequest, IncomingMessage } from "node:http";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";

import { type Call, errorOfResponse, isStreamed, parseObject, pauseAfter, targetOf } from "./call.js";
import { Endpoint, type EndpointOptions } from "./endpoint.js";
import { ConnectionLostError, TooLargeError, UnreachableError } from "./errors.js";

export interface ClientOptions extends EndpointOptions {
  /** How often a call that is safe to repeat is tried again; 3 by default. */
  retries?: number;
  /** How long an answer may take, streams apart. The default, 1800, allows for building `base`. */
  timeoutSeconds?: number;
}

const LARGEST_ANSWER = 1 << 30;
const CONNECT_MS = 30_000;

/** Only the code is shown, as Node's errors may carry the bytes that were under way. */
const codeOf = (cause: unknown) => (cause as NodeJS.ErrnoException).code ?? "timed out";

export class Connection {
  readonly endpoint: Endpoint;
  readonly retries: number;
  readonly #timeoutMs: number;

  constructor(options: ClientOptions) {
    this.endpoint = new Endpoint(options);
    this.retries = options.retries ?? 3;
    this.#timeoutMs = (options.timeoutSeconds ?? 1800) * 1000;
  }

  read(call: Call, most = LARGEST_ANSWER): Promise<Buffer> {
    return this.#persist(call, async () =>
      this.#whole(call, await this.#send(call, this.#timeoutMs), most),
    );
  }

  async json<T>(call: Call): Promise<T> {
    return parseObject(await this.read(call)) as T;
  }

  /** All pages of a list. */
  async items<T>(call: Call): Promise<T[]> {
    const found: T[] = [];
    for (let query = call.query; ; ) {
      const page = await this.json<{ items: T[]; next?: string | null }>({ ...call, query });
      found.push(...page.items);
      if (!page.next) return found;
      query = { ...query, after: page.next };
    }
  }

  /** A stream may be silent for long. The daemon ends one that stands still for an hour. */
  async *pieces(call: Call): AsyncGenerator<Buffer, void> {
    yield* this.#body(call, await this.#persist(call, () => this.#send(call, 0)));
  }

  async *lines<T>(call: Call): AsyncGenerator<T, void> {
    let rest = Buffer.alloc(0);
    for await (const piece of this.pieces(call)) {
      rest = Buffer.concat([rest, piece]);
      for (let end; (end = rest.indexOf("\n")) >= 0; rest = rest.subarray(end + 1)) {
        yield parseObject(rest.subarray(0, end)) as T;
      }
    }
  }

  async #persist<T>(call: Call, attempt: () => Promise<T>): Promise<T> {
    for (let count = 0; ; count++) {
      call.signal?.throwIfAborted();
      try {
        return await attempt();
      } catch (error) {
        const pause = pauseAfter(call, error, count);
        if (pause === undefined || count >= this.retries) throw error;
        await sleep(pause, undefined, { signal: call.signal });
      }
    }
  }

  async #send(call: Call, waitMs: number): Promise<IncomingMessage> {
    const response = await this.#exchange(call, waitMs).catch(async (error: unknown) => {
      if (!(error instanceof UnreachableError) || !this.endpoint.home) throw error;
      await this.#startDaemon();
      return this.#exchange(call, waitMs);
    });
    if ((response.statusCode ?? 0) < 300) return response;
    throw errorOfResponse(response, await this.#whole(call, response, LARGEST_ANSWER));
  }

  /** Any command starts it, and waits until it listens. */
  async #startDaemon(): Promise<void> {
    await this.endpoint.program("ls").catch((cause: unknown) => {
      throw new UnreachableError(
        `no daemon listens at ${this.endpoint.toString()}; run 'unclone serve', ` +
          `or set UNCLONE_URL (${(cause as Error).message})`,
      );
    });
  }

  /** Nothing is sent or taken from the content before there is a connection. */
  #exchange(call: Call, waitMs: number): Promise<IncomingMessage> {
    const content = call.body ? JSON.stringify(call.body) : call.content;
    const type = call.content === undefined ? "application/json" : "application/octet-stream";
    const headers = { "Content-Type": type, ...call.headers };
    call.signal?.throwIfAborted();
    return new Promise((succeed, fail) => {
      const request = this.endpoint.request(call.method, targetOf(call), headers);
      const stop = () => request.destroy(new Error());
      let connected = false;
      const begin = () => {
        connected = true;
        request.setTimeout(waitMs);
        if (isStreamed(content)) upload(content, request, fail);
        else request.end(content);
      };
      call.signal?.addEventListener("abort", stop);
      request.on("close", () => call.signal?.removeEventListener("abort", stop));
      request.on("socket", (socket) => {
        if (request.reusedSocket) return begin();
        socket.setTimeout(CONNECT_MS).once(this.endpoint.isTls ? "secureConnect" : "connect", begin);
      });
      request.on("timeout", stop);
      request.on("response", succeed);
      request.on("error", (cause) => fail(this.#failure(call, cause, connected)));
    });
  }

  async *#body(call: Call, response: IncomingMessage): AsyncGenerator<Buffer, void> {
    try {
      yield* response as AsyncIterable<Buffer>;
    } catch (cause) {
      throw this.#failure(call, cause, true);
    }
  }

  async #whole(call: Call, response: IncomingMessage, most: number): Promise<Buffer> {
    const pieces: Buffer[] = [];
    let size = 0;
    for await (const piece of this.#body(call, response)) {
      size += piece.length;
      if (size > most) throw new TooLargeError(`the answer is larger than ${most} bytes`);
      pieces.push(piece);
    }
    return Buffer.concat(pieces);
  }

  #failure(call: Call, cause: unknown, connected: boolean): Error {
    if (call.signal?.aborted) return call.signal.reason as Error;
    const daemon = `the daemon at ${this.endpoint.toString()}`;
    if (!connected) return new UnreachableError(`cannot connect to ${daemon}: ${codeOf(cause)}`);
    return new ConnectionLostError(
      `the connection to ${daemon} failed (${codeOf(cause)}); the call may have taken effect`,
    );
  }
}

/** If the content fails, the request is cut, so that a part cannot pass for the whole. */
function upload(content: AsyncIterable<Uint8Array>, to: ClientRequest, fail: (e: Error) => void) {
  const source = Readable.from(content);
  source.on("error", (error) => {
    fail(error);
    to.destroy();
  });
  to.on("close", () => source.destroy());
  // An upload that was refused early would otherwise hold its connection for ever.
  to.on("response", (response) => response.on("close", () => to.writableEnded || to.destroy()));
  source.pipe(to);
}
