// Making calls over HTTP.
import { EventEmitter } from "node:events";
import type { ClientRequest, IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";

import {
  afterALoss,
  type Call,
  checkedPiece,
  encoding,
  errorOfResponse,
  isStreamed,
  parseObject,
  pauseAfter,
  targetOf,
  toJson,
} from "./call.js";
import { Endpoint, type EndpointOptions } from "./endpoint.js";
import {
  ConnectionLostError,
  InvalidRequestError,
  TooLargeError,
  UncloneError,
  UnreachableError,
} from "./errors.js";

export interface ClientOptions extends EndpointOptions {
  /** How often a call that is safe to repeat is tried again; 3 by default. */
  retries?: number;
  /** How long an answer may take, streams apart. The default, 1800, allows for building `base`. */
  timeoutSeconds?: number;
}

const LARGEST_ANSWER = 1 << 30;
const CONNECT_MS = 30_000;
const KEEPALIVE_MS = 30_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Only the code is shown, as Node's errors may carry the bytes that were under way. */
const codeOf = (cause: unknown) => (cause as NodeJS.ErrnoException).code ?? "timed out";

export class Connection {
  readonly endpoint: Endpoint;
  readonly retries: number;
  readonly #timeoutMs: number;

  constructor(options: ClientOptions) {
    this.endpoint = new Endpoint(options);
    this.retries = options.retries ?? 3;
    const ms = (options.timeoutSeconds ?? 1800) * 1000;
    if (!(ms > 0)) throw new InvalidRequestError("timeoutSeconds must be above 0, or Infinity");
    this.#timeoutMs = ms > LONGEST_TIMER_MS ? 0 : ms;
  }

  read(call: Call, most: number | null = LARGEST_ANSWER): Promise<Buffer> {
    // A stream may fail before there is a connection, and an error that nobody hears ends the
    // program. The stream keeps it for the upload.
    if (call.content instanceof EventEmitter) call.content.on("error", () => undefined);
    return this.#persist(call, async () =>
      this.#whole(call, await this.#send(call, this.#timeoutMs), most ?? Infinity),
    );
  }

  async json<T>(call: Call): Promise<T> {
    const answer = parseObject(await this.read(call)) as T & { warnings?: string[] };
    for (const text of answer.warnings ?? []) process.emitWarning(text, "UncloneWarning");
    return answer;
  }

  /** All pages of a list. */
  async items<T>(call: Call): Promise<T[]> {
    const found: T[] = [];
    for (let query = call.query; ; ) {
      const page = await this.json<{ items: T[]; next?: string | null }>({ ...call, query });
      if (!Array.isArray(page.items)) throw new UncloneError("the server's answer is not a list");
      found.push(...page.items);
      if (!page.next) return found;
      query = { ...query, after: page.next };
    }
  }

  /** A stream may be silent for ever. Only TCP's keepalive finds that the host is gone. */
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

  /** For a call that leaves HTTP. */
  async upgrade(call: Call): Promise<Socket> {
    const response = await this.#persist(call, () => this.#send(call, this.#timeoutMs));
    if (response.statusCode === 101) return response.socket;
    response.destroy();
    throw new UncloneError("the server did not switch protocols");
  }

  async #persist<T>(call: Call, attempt: () => Promise<T>): Promise<T> {
    for (let count = 0, lost = false; ; count++) {
      call.signal?.throwIfAborted();
      try {
        return await attempt();
      } catch (error) {
        const pause = pauseAfter(call, error, count);
        if (pause === undefined || count >= this.retries) throw lost ? afterALoss(call, error) : error;
        lost ||= error instanceof ConnectionLostError;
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
    const content = call.body ? toJson(call.body) : call.content;
    if (content !== undefined && !isStreamed(content)) checkedPiece(content);
    const type = call.content === undefined ? "application/json" : "application/octet-stream";
    const headers = { "Content-Type": type, ...call.headers };
    call.signal?.throwIfAborted();
    return new Promise((succeed, fail) => {
      const request = encoding(() => this.endpoint.request(call.method, targetOf(call), headers));
      const stop = () => request.destroy(new Error());
      let connected = false;
      const begin = () => {
        connected = true;
        try {
          request.socket?.setKeepAlive(true, KEEPALIVE_MS);
          request.setTimeout(waitMs);
          if (isStreamed(content)) upload(content, request, fail);
          else encoding(() => request.end(content));
        } catch (error) {
          fail(error as Error);
          stop();
        }
      };
      call.signal?.addEventListener("abort", stop);
      request.on("close", () => call.signal?.removeEventListener("abort", stop));
      request.on("socket", (socket) => {
        if (request.reusedSocket) return begin();
        socket.setTimeout(CONNECT_MS).once(this.endpoint.isTls ? "secureConnect" : "connect", begin);
      });
      request.on("timeout", stop);
      request.on("response", succeed);
      request.on("upgrade", (response, socket, firstBytes) => {
        socket.setTimeout(0).unshift(firstBytes);
        socket.allowHalfOpen = true;
        succeed(response);
      });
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

async function* checkedPieces(content: AsyncIterable<unknown>) {
  try {
    for await (const piece of content) yield checkedPiece(piece);
  } catch (error) {
    if (!(error instanceof UnreachableError)) throw error;
    // The content may be a download. A retry would send its rest as the whole.
    throw new ConnectionLostError(`the upload's source failed: ${error.message}`);
  }
}

/** If the content fails, the request is cut, so that a part cannot pass for the whole. */
function upload(content: AsyncIterable<Uint8Array>, to: ClientRequest, fail: (e: Error) => void) {
  const source = Readable.from(checkedPieces(content));
  source.on("error", (error) => {
    fail(error);
    to.destroy();
  });
  to.on("close", () => source.destroy());
  // An upload that was refused early would otherwise hold its connection for ever.
  to.on("response", (response) => response.on("close", () => to.writableEnded || to.destroy()));
  source.pipe(to);
}
