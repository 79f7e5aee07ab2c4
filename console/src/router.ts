// Addresses are fragments, such as #/sandboxes/ID/files/srv, so the daemon serves one page.
import { Store } from "./store";

/** The fragment's segments, still percent-encoded: a file's name need not be UTF-8. */
function readRoute(): string[] {
  return location.hash.startsWith("#/") ? location.hash.slice(2).split("/").filter(Boolean) : [];
}

export const route = new Store(readRoute());
addEventListener("hashchange", () => route.set(readRoute()));

export function href(...segments: string[]): string {
  return `#/${segments.map(encodeURIComponent).join("/")}`;
}

export function go(...segments: string[]): void {
  location.hash = href(...segments);
}
