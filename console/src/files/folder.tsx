// A folder's entries, with upload, download and removal.
import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { call } from "../api/http";
import { useLoad } from "../api/load";
import type { Entry } from "../api/types";
import { count, printable, size } from "../format";
import { Button, IconButton } from "../ui/button";
import { ask, askToRemove } from "../ui/dialog";
import { Await, Spinner } from "../ui/failure";
import { Input } from "../ui/form";
import { Icon } from "../ui/icon";
import { Note } from "../ui/layout";
import { Table } from "../ui/table";
import { attempt, tell } from "../ui/toasts";
import { Time } from "../ui/values";
import { decoded, type EncodedPath, encodePath } from "./paths";
import { exists, type Place, routeOf } from "./place";
import { download } from "./transfer";

const MOST_ENTRIES = 10_000;
const ICONS = { directory: "folder", link: "link", file: "file", other: "file" } as const;

export function Folder({
  place,
  path,
  crumbs,
}: {
  place: Place;
  path: EncodedPath;
  crumbs: ComponentChildren;
}) {
  const pathOf = ({ name, name_base64 }: { name: string; name_base64?: string }) =>
    `${path}/${encodePath(name, name_base64)}`;
  const load = (signal: AbortSignal) =>
    call<{ items: Entry[]; next: string | null }>("GET", routeOf(place, `${path}/`, "/list"), {
      query: { limit: MOST_ENTRIES },
      signal,
    });
  const loaded = useLoad(path, load, { every: 5 });
  const picker = useRef<HTMLInputElement>(null);
  const [progress, setProgress] = useState("");

  async function send(files: File[]) {
    try {
      for (const [done, file] of files.entries()) {
        setProgress(`Uploading ${file.name} (${size(file.size)}), ${done + 1} of ${files.length}`);
        await call("PUT", routeOf(place, pathOf(file)), { body: file });
      }
      tell(`Uploaded ${count(files.length, "file")}.`);
    } finally {
      setProgress("");
    }
  }

  async function upload(files: File[]) {
    const taken: string[] = [];
    for (const file of files) if (await exists(place, pathOf(file))) taken.push(file.name);
    if (taken.length === 0) return files.length > 0 && send(files);
    const body = <p>This folder already has {taken.join(", ")}.</p>;
    ask({
      title: `Replace ${count(taken.length, "file")}?`,
      body,
      verb: "Replace",
      danger: true,
      run: () => send(files),
    });
  }

  function onPick({ currentTarget: input }: { currentTarget: HTMLInputElement }) {
    void attempt(upload([...(input.files ?? [])]));
    input.value = "";
  }

  function onDrop(drop: DragEvent) {
    drop.preventDefault();
    const hasFolder = [...(drop.dataTransfer?.items ?? [])].some(
      (item) => item.webkitGetAsEntry()?.isDirectory,
    );
    const refusal = new Error("Only files can be dropped here. Copy a folder with ‘unclone cp’.");
    void attempt(
      hasFolder ? Promise.reject(refusal) : upload([...(drop.dataTransfer?.files ?? [])]),
    );
  }

  const makeFolder = () =>
    ask({
      title: "New folder",
      verb: "Create",
      body: <Input label="Name" name="name" required />,
      run: (answers) =>
        call("POST", routeOf(place, pathOf({ name: answers.exact("name") }), "/mkdir")),
    });

  const remove = (entry: Entry) =>
    askToRemove(
      decoded(pathOf(entry)),
      entry.type === "directory" ? "Everything in it goes too." : "This cannot be undone.",
      () =>
        call("DELETE", routeOf(place, pathOf(entry)), {
          query: { recursive: entry.type === "directory" },
        }),
    );

  async function fetchFile(entry: Entry) {
    setProgress(`Downloading ${printable(entry.name)} (${size(entry.size)})`);
    await attempt(download(routeOf(place, pathOf(entry)), printable(entry.name), entry.size));
    setProgress("");
  }

  const nameOf = (entry: Entry) => (
    <span class={`entry is-${entry.type}`}>
      <Icon name={ICONS[entry.type]} />
      <a href={place.page + pathOf(entry)}>{printable(entry.name)}</a>
      <span class="about">{entry.problem ?? (entry.target && `→ ${printable(entry.target)}`)}</span>
    </span>
  );
  const isFolder = (entry: Entry) => Number(entry.type === "directory");
  return (
    <section
      class="card"
      aria-label="Files"
      onDragOver={(drag) => drag.preventDefault()}
      onDrop={onDrop}
    >
      <header>
        {crumbs}
        <div class="row">
          <input ref={picker} type="file" multiple hidden onChange={onPick} />
          <Button label="New folder" icon="plus" run={makeFolder} />
          <Button label="Upload" icon="upload" run={() => picker.current?.click()} />
        </div>
      </header>
      {progress && <Spinner>{progress}</Spinner>}
      <Await loaded={loaded}>
        {({ items, next }) => (
          <>
            {next && (
              <Note>Only the first {count(items.length, "entry", "entries")} are listed.</Note>
            )}
            <Table
              rows={[...items].sort((a, b) => isFolder(b) - isFolder(a))}
              keyOf={pathOf}
              wide="Name"
              columns={{
                Name: nameOf,
                Size: (entry) => entry.type === "file" && size(entry.size),
                Mode: (entry) => <span class="mono about">{entry.mode}</span>,
                Modified: (entry) => !entry.problem && <Time at={entry.modified_at} />,
              }}
              actions={(entry) => (
                <>
                  {entry.type === "file" && (
                    <IconButton label="Download" icon="download" run={() => fetchFile(entry)} />
                  )}
                  <IconButton
                    label="Remove"
                    icon="remove"
                    tone="danger"
                    run={() => remove(entry)}
                  />
                </>
              )}
              empty="This folder is empty. Drop files here to upload them."
            />
          </>
        )}
      </Await>
    </section>
  );
}
