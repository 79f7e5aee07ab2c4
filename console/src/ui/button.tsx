import { Icon, type IconName } from "./icon";

/** Something that the user can do. */
export interface Action {
  label: string;
  run: () => unknown;
  icon?: IconName;
  tone?: "primary" | "danger";
  /** The key that runs it in the tree. */
  shortcut?: string;
}

export function Button({
  label,
  run,
  icon,
  tone,
  shortcut,
  disabled,
}: Action & { disabled?: boolean }) {
  return (
    <button type="button" class={`button ${tone ?? ""}`} onClick={run} disabled={disabled}>
      {icon && <Icon name={icon} />}
      {label}
      {shortcut && (
        <kbd aria-hidden="true">{shortcut === "Delete" ? "Del" : shortcut.toUpperCase()}</kbd>
      )}
    </button>
  );
}

export function IconButton({ label, run, icon, tone }: Action & { icon: IconName }) {
  return (
    <button
      type="button"
      class={`icon-button ${tone ?? ""}`}
      onClick={run}
      aria-label={label}
      title={label}
    >
      <Icon name={icon} />
    </button>
  );
}
