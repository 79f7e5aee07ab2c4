// The files of a sandbox or a volume, which have the same routes.
import { call, hasCode } from "../api/http";
import type { Entry } from "../api/types";
import type { EncodedPath } from "./paths";

export interface Place {
  /** The route, up to and with "/files". */
  api: string;
  /** The address of the top folder's page. */
  page: string;
  /** For the owner, whose volume it is. */
  tenant?: string;
}

export function routeOf({ api, tenant }: Place, path: EncodedPath, action = ""): string {
  return `${api}${action}?path=${path || "/"}${tenant ? `&tenant=${encodeURIComponent(tenant)}` : ""}`;
}

/** A link to a folder counts as that folder. */
export async function examine(
  place: Place,
  path: EncodedPath,
  signal?: AbortSignal,
): Promise<Entry> {
  const stat = (at: EncodedPath) => call<Entry>("GET", routeOf(place, at, "/stat"), { signal });
  const entry = await stat(path);
  return entry.type === "link" ? stat(`${path}/`).catch(() => entry) : entry;
}

export function exists(place: Place, path: EncodedPath): Promise<boolean> {
  return examine(place, path).then(
    () => true,
    (error) => (hasCode(error, "not_found") ? false : Promise.reject(error)),
  );
}
