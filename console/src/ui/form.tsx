// Fields keep their own values, and `Answers` reads them when the form is sent.
import type { ComponentChildren, InputHTMLAttributes } from "preact";

/** An empty field is undefined, so that the daemon's default applies. */
export class Answers {
  private readonly data: FormData;

  constructor(form: HTMLFormElement) {
    this.data = new FormData(form);
  }

  exact(name: string): string {
    return String(this.data.get(name) ?? "");
  }

  text(name: string): string | undefined {
    return this.exact(name).trim() || undefined;
  }

  number(name: string): number | undefined {
    return this.text(name) === undefined ? undefined : Number(this.text(name));
  }

  flag(name: string): true | undefined {
    return this.data.has(name) || undefined;
  }

  /** The values of the ticked boxes of that name. */
  ticked(name: string): string[] {
    return this.data.getAll(name).map(String);
  }

  words(name: string): string[] | undefined {
    return this.text(name)
      ?.split(/[\s,]+/)
      .filter(Boolean);
  }

  /** NAME=VALUE, separated by commas. */
  pairs(name: string): Record<string, string> | undefined {
    const pairs = this.text(name)
      ?.split(",")
      .map((pair) => {
        const [, key, value] = /^([^=]+)=(.*)$/.exec(pair.trim()) ?? [];
        if (key === undefined) throw new Error(`In ${name}, “${pair.trim()}” is not NAME=VALUE.`);
        return [key, value];
      });
    return pairs && Object.fromEntries(pairs);
  }
}

interface Labelled {
  label: string;
  hint?: ComponentChildren;
}

export function Field({ label, hint, children }: Labelled & { children: ComponentChildren }) {
  return (
    <div class="field">
      <label>
        <span>{label}</span>
        {children}
      </label>
      {hint && <small>{hint}</small>}
    </div>
  );
}

export function Input({ label, hint, ...input }: Labelled & InputHTMLAttributes<HTMLInputElement>) {
  return (
    <Field label={label} hint={hint}>
      <input autocomplete="off" spellcheck={false} {...input} />
    </Field>
  );
}

/** `options` are values with their labels, and the first is the default. */
export function Select({
  label,
  hint,
  name,
  options,
}: Labelled & { name: string; options: [string, string][] }) {
  return (
    <Field label={label} hint={hint}>
      <select name={name}>
        {options.map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </Field>
  );
}

export function Check({ label, hint, ...input }: Labelled & InputHTMLAttributes<HTMLInputElement>) {
  return (
    <label class="check">
      <input type="checkbox" {...input} />
      <span>
        {label}
        {hint && <small>{hint}</small>}
      </span>
    </label>
  );
}

export function More({ children }: { children: ComponentChildren }) {
  return (
    <details>
      <summary>More options</summary>
      <div class="stack">{children}</div>
    </details>
  );
}

export function Choices<T extends string>(props: {
  label: string;
  all: T[];
  chosen: T;
  choose: (one: T) => void;
}) {
  return (
    <div class="choices" role="group" aria-label={props.label}>
      {props.all.map((one) => (
        <button
          type="button"
          key={one}
          aria-pressed={one === props.chosen}
          onClick={() => props.choose(one)}
        >
          {one}
        </button>
      ))}
    </div>
  );
}
