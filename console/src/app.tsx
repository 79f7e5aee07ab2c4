// The frame around every page, and which page an address leads to.
import type { ComponentType } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import { CapacityContext, useCapacity } from "./api/caller";
import { followEvents, isConnected } from "./api/events";
import { call } from "./api/http";
import { useLoad } from "./api/load";
import { logOut } from "./api/login";
import type { Capacity } from "./api/types";
import { decoded } from "./files/paths";
import { AuditPage } from "./pages/audit";
import { BuildPage } from "./pages/build";
import { CapacityPage } from "./pages/capacity";
import { CredentialsPage } from "./pages/credentials";
import { EventsPage } from "./pages/events";
import { KeysPage } from "./pages/keys";
import { TemplatesPage } from "./pages/templates";
import { VolumePage, VolumesPage } from "./pages/volumes";
import { href, route } from "./router";
import { SandboxPage } from "./sandbox/page";
import { useStore } from "./store";
import { nextTheme, theme } from "./theme";
import { TreePage } from "./tree/page";
import { IconButton } from "./ui/button";
import { Dialogs } from "./ui/dialog";
import { Await, Failure } from "./ui/failure";
import { Icon, type IconName } from "./ui/icon";
import { Empty, Page } from "./ui/layout";
import { Toasts } from "./ui/toasts";

const SECTIONS: {
  name: string;
  label: string;
  icon: IconName;
  Section: ComponentType;
  isOwners?: boolean;
}[] = [
  { name: "sandboxes", label: "Sandboxes", icon: "sandbox", Section: TreePage },
  { name: "templates", label: "Templates", icon: "template", Section: TemplatesPage },
  { name: "volumes", label: "Volumes", icon: "volume", Section: VolumesPage },
  { name: "credentials", label: "Credentials", icon: "credential", Section: CredentialsPage },
  { name: "events", label: "Events", icon: "events", Section: EventsPage },
  { name: "capacity", label: "Capacity", icon: "capacity", Section: CapacityPage },
  { name: "keys", label: "Keys", icon: "key", Section: KeysPage, isOwners: true },
  { name: "audit", label: "Audit", icon: "audit", Section: AuditPage, isOwners: true },
];

function Routed({ segments: [name = "sandboxes", first, ...rest] }: { segments: string[] }) {
  const { owner } = useCapacity();
  const [error, retry] = useErrorBoundary();
  if (error) return <Failure error={error} retry={retry} />;
  if (name === "sandboxes" && first) return <SandboxPage name={decoded(first)} rest={rest} />;
  if (name === "templates" && first === "build") return <BuildPage />;
  if (name === "volumes" && first && rest[0])
    return <VolumePage tenant={decoded(first)} name={decoded(rest[0])} rest={rest.slice(1)} />;
  const section = SECTIONS.find((one) => one.name === name);
  if (section && (owner || !section.isOwners)) return <section.Section />;
  return (
    <Page title={section?.label ?? "Not found"}>
      <div class="card">
        <Empty
          icon={section?.icon ?? "search"}
          title={section ? "Only for the host's owner" : "There is no such page"}
        >
          {section
            ? "Your login is a tenant's. The owner logs in with ‘unclone console’ on the host itself."
            : "Choose one from the menu."}
        </Empty>
      </div>
    </Page>
  );
}

function Sidebar({ caller, current = "sandboxes" }: { caller?: Capacity; current?: string }) {
  const isLive = useStore(isConnected);
  return (
    <div class="sidebar">
      <a class="brand" href={href()}>
        <img src="logo.svg" alt="" width={26} height={26} />
        Unclone
      </a>
      <nav aria-label="Sections">
        {SECTIONS.filter(({ isOwners }) => caller?.owner || !isOwners).map(
          ({ name, label, icon }) => (
            <a key={name} href={href(name)} aria-current={name === current ? "page" : undefined}>
              <Icon name={icon} />
              {label}
            </a>
          ),
        )}
      </nav>
      <footer>
        <div class="who">
          <strong>{caller?.owner ? "Host's owner" : caller?.tenant}</strong>
          <small class={`state ${isLive ? "good" : "bad"}`} role="status">
            {isLive ? "Live" : "Reconnecting"}
          </small>
        </div>
        <IconButton label={`Theme: ${useStore(theme)}`} icon="theme" run={nextTheme} />
        <IconButton label="Log out" icon="logout" run={logOut} />
      </footer>
    </div>
  );
}

export function App() {
  const segments = useStore(route);
  const capacity = useLoad("capacity", (signal) => call<Capacity>("GET", "/capacity", { signal }), {
    every: 5,
  });
  useEffect(followEvents, []);

  // A new page starts at its top, and takes the focus as a loaded one would.
  const main = useRef<HTMLElement>(null);
  const page = segments.slice(0, segments[0] === "volumes" ? 3 : 2).join("/");
  useEffect(() => {
    main.current?.scrollTo(0, 0);
    if (!main.current?.contains(document.activeElement)) main.current?.focus();
  }, [page]);

  return (
    <div class="app">
      <Sidebar caller={capacity.value} current={segments[0]} />
      <main ref={main} tabIndex={-1}>
        {capacity.value ? (
          <CapacityContext.Provider value={capacity.value}>
            <Routed key={page} segments={segments} />
            <Dialogs />
          </CapacityContext.Provider>
        ) : (
          <Await loaded={capacity}>{() => null}</Await>
        )}
      </main>
      <Toasts />
    </div>
  );
}
