import { Store } from "./store";

const KEY = "unclone.theme";
const THEMES = ["system", "light", "dark"];

export const theme = new Store(
  THEMES.find((name) => name === localStorage.getItem(KEY)) ?? "system",
);
document.documentElement.dataset.theme = theme.value;

export function nextTheme(): void {
  const name = THEMES[THEMES.indexOf(theme.value) + 1] ?? "system";
  localStorage.setItem(KEY, name);
  theme.set((document.documentElement.dataset.theme = name));
}
