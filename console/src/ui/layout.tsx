// The frames that every page is made of.
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { Icon, type IconName } from "./icon";

interface Framed {
  title: string;
  about?: ComponentChildren;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function Page({
  title,
  about,
  actions,
  badge,
  children,
}: Framed & { badge?: ComponentChildren }) {
  useEffect(() => void (document.title = `${title} · Unclone`), [title]);
  return (
    <>
      <header class="page-head">
        <div>
          <div class="row">
            <h1>{title}</h1>
            {badge}
          </div>
          <div class="about">{about}</div>
        </div>
        <div class="row">{actions}</div>
      </header>
      {children}
    </>
  );
}

export function Card({ title, about, actions, children }: Framed) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <div>
          <h2>{title}</h2>
          {about && <div class="about">{about}</div>}
        </div>
        <div class="row">{actions}</div>
      </header>
      {children}
    </section>
  );
}

export function Empty({ icon, title, actions, children }: Framed & { icon: IconName }) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h3>{title}</h3>
      <p>{children}</p>
      {actions}
    </div>
  );
}

/** Names and their values. Those without a value are left out. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }) {
  const known = Object.entries(of).filter(([, value]) => value || value === 0);
  return (
    <dl class="facts">
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Note({
  tone,
  children,
}: {
  tone?: "warn" | "bad" | "good";
  children: ComponentChildren;
}) {
  return (
    <div class={`note ${tone ?? "warn"}`}>
      <Icon name={tone === "good" ? "check" : "alert"} />
      <div>{children}</div>
    </div>
  );
}
