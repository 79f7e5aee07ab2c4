// Shows what is at a path: a folder's entries, or a file as text.
import { request } from "../api/http";
import { useLoad } from "../api/load";
import type { Entry } from "../api/types";
import { size } from "../format";
import { Button } from "../ui/button";
import { Await } from "../ui/failure";
import { Note } from "../ui/layout";
import { attempt } from "../ui/toasts";
import { Folder } from "./folder";
import { baseName, type EncodedPath, pathOfSegments } from "./paths";
import { examine, type Place, routeOf } from "./place";
import { download, readStart } from "./transfer";

const LONGEST_PREVIEW = 256 * 1024;

function Crumbs({ place, segments }: { place: Place; segments: string[] }) {
  const paths = segments.map((_, at) => pathOfSegments(segments.slice(0, at + 1)));
  return (
    <nav class="crumbs" aria-label="Path">
      <a href={place.page} aria-label="Top folder">
        /
      </a>
      {paths.map((path) => (
        <a key={path} href={place.page + path}>
          {baseName(path)}
        </a>
      ))}
    </nav>
  );
}

function Preview({ place, path }: { place: Place; path: EncodedPath }) {
  const load = async (signal: AbortSignal) =>
    readStart(await request("GET", routeOf(place, path), { signal }), LONGEST_PREVIEW);
  return (
    <Await loaded={useLoad(path, load)}>
      {(bytes) =>
        bytes.byteLength === 0 || new Uint8Array(bytes).includes(0) ? (
          <p class="nothing">
            {bytes.byteLength === 0
              ? "This file is empty."
              : "This file is not text. Download it to see it."}
          </p>
        ) : (
          <>
            {bytes.byteLength === LONGEST_PREVIEW && (
              <Note>Only the first {size(LONGEST_PREVIEW)} are shown.</Note>
            )}
            <pre class="preview" tabIndex={0} aria-label="Content">
              {new TextDecoder().decode(bytes)}
            </pre>
          </>
        )
      }
    </Await>
  );
}

export function FileBrowser({ segments, ...place }: Place & { segments: string[] }) {
  const path = pathOfSegments(segments);
  const loaded = useLoad(path, (signal) => examine(place, path, signal));
  const crumbs = <Crumbs place={place} segments={segments} />;
  if (loaded.value?.type === "directory")
    return <Folder key={path} place={place} path={path} crumbs={crumbs} />;
  const fetchFile = (entry: Entry) => () =>
    attempt(download(routeOf(place, path), baseName(path), entry.size));
  return (
    <section class="card" aria-label="Files">
      <header>
        {crumbs}
        {loaded.value && <Button label="Download" icon="download" run={fetchFile(loaded.value)} />}
      </header>
      <Await loaded={loaded}>{() => <Preview place={place} path={path} />}</Await>
    </section>
  );
}
