// Bytes to and from a guest. The browser is never told what type they are, so it never renders them.
import { ApiError, lostConnection, request } from "../api/http";
import { size } from "../format";

/** A download passes through the page's memory, as a plain link could not carry the token. */
const LARGEST_DOWNLOAD = 2 ** 30;

/** Hangs up once it has more than `most` bytes, whatever size the guest has claimed. */
async function readPast(response: Response, most: number): Promise<Blob> {
  const reader = (response.body as ReadableStream<Uint8Array<ArrayBuffer>>).getReader();
  const pieces: BlobPart[] = [];
  for (let length = 0; length <= most;) {
    const { value } = await reader.read().catch(lostConnection);
    if (!value) break;
    pieces.push(value);
    length += value.length;
  }
  await reader.cancel();
  return new Blob(pieces, { type: "application/octet-stream" });
}

export async function readStart(response: Response, most: number): Promise<ArrayBuffer> {
  return (await readPast(response, most)).slice(0, most).arrayBuffer();
}

export function save(name: string, content: BlobPart): void {
  const address = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

export async function download(target: string, name: string, expectedSize: number): Promise<void> {
  const content =
    expectedSize <= LARGEST_DOWNLOAD &&
    (await readPast(await request("GET", target), LARGEST_DOWNLOAD));
  if (content && content.size <= LARGEST_DOWNLOAD) return save(name, content);
  throw new ApiError({
    code: "too_large",
    message: `${name} is larger than ${size(LARGEST_DOWNLOAD)}. Copy it with ‘unclone cp’.`,
  });
}
