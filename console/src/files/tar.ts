const BLOCK = 512;

/** A ustar archive of one text file with a short name, which is how the API takes a Dockerfile. */
export function tarOf(name: string, text: string): Blob {
  const encoder = new TextEncoder();
  const content = encoder.encode(text);
  const header = new Uint8Array(BLOCK);
  const put = (offset: number, field: string) => header.set(encoder.encode(field), offset);
  const octal = (value: number, digits: number) => value.toString(8).padStart(digits, "0");
  const at = { name: 0, mode: 100, size: 124, checksum: 148, type: 156, magic: 257, version: 263 };

  put(at.name, name);
  put(at.mode, octal(0o644, 7));
  put(at.size, octal(content.length, 11));
  put(at.type, "0");
  put(at.magic, "ustar");
  put(at.version, "00");
  // The checksum counts its own field as spaces.
  put(at.checksum, " ".repeat(8));
  put(
    at.checksum,
    `${octal(
      header.reduce((sum, byte) => sum + byte),
      6,
    )}\0`,
  );

  const padding = (BLOCK - (content.length % BLOCK)) % BLOCK;
  return new Blob([header, content, new Uint8Array(padding + 2 * BLOCK)]);
}
