// Turns the link that `unclone console` prints into a token, and ends that token.
import { call, hasCode } from "./http";
import { dropToken, keepToken, loginProblem } from "./token";

const PREFIX = "#login=";

export function hasLoginCode(): boolean {
  return location.hash.startsWith(PREFIX);
}

/** If it fails, an earlier login stays. */
export async function redeemLoginCode(): Promise<void> {
  const code = location.hash.slice(PREFIX.length);
  history.replaceState(null, "", "#/");
  try {
    const login = await call<{ token: string }>("POST", "/logins/redeem", { json: { code } });
    sessionStorage.clear();
    keepToken(login.token);
  } catch (error) {
    const isSpent = hasCode(error, "unauthenticated", "invalid_request", "not_found");
    loginProblem.set(
      isSpent ? "This link has been used, or has expired." : (error as Error).message,
    );
  }
}

export async function logOut(): Promise<void> {
  try {
    await call("DELETE", "/logins");
    dropToken("You have logged out.");
  } catch {
    dropToken("This browser has forgotten your login, but the daemon could not be told to end it.");
  }
}
