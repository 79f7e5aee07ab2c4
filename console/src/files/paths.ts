// A guest's names are bytes, not always UTF-8. So a path is held percent-encoded, as it goes into addresses.
import { fromBase64, printable } from "../format";

/** Such as "/srv/a%20b". The top folder is "". */
export type EncodedPath = string;

function encodeBytes(bytes: Uint8Array): string {
  const encode = (byte: number) => {
    const letter = String.fromCharCode(byte);
    return /[\w./-]/.test(letter) ? letter : `%${byte.toString(16).padStart(2, "0")}`;
  };
  return Array.from(bytes, encode).join("");
}

function bytesOf(encoded: string): Uint8Array {
  const pieces = encoded.split(/%([\da-f]{2})/i);
  return Uint8Array.from(
    pieces.flatMap((piece, at) =>
      at % 2 ? parseInt(piece, 16) : [...new TextEncoder().encode(piece)],
    ),
  );
}

/** `base64` has the exact bytes, if the API gave them. */
export function encodePath(text: string, base64?: string): EncodedPath {
  return encodeBytes(base64 ? fromBase64(base64) : new TextEncoder().encode(text));
}

/** Anyone can write an address, so it is encoded afresh. */
export function pathOfSegments(segments: string[]): EncodedPath {
  return segments.map((segment) => `/${encodeBytes(bytesOf(segment))}`).join("");
}

export function decoded(encoded: string): string {
  return printable(new TextDecoder().decode(bytesOf(encoded)));
}

export function baseName(path: EncodedPath): string {
  return decoded(path.slice(path.lastIndexOf("/") + 1));
}
