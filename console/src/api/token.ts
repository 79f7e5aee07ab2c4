// The login's token. Local storage belongs to one origin, while a cookie would also go to other ports.
import { Store } from "../store";

const KEY = "unclone.token";

export const token = new Store(localStorage.getItem(KEY));
/** Why there is no token, if this tab had one or tried for one. */
export const loginProblem = new Store("");

export function keepToken(value: string): void {
  localStorage.setItem(KEY, value);
  token.set(value);
}

export function dropToken(why: string): void {
  localStorage.removeItem(KEY);
  sessionStorage.clear();
  loginProblem.set(why);
  token.set(null);
}

// Another tab logged in or out, and nothing that this one shows may outlast that.
addEventListener("storage", (change) => {
  if (change.key !== KEY) return;
  sessionStorage.clear();
  location.reload();
});
