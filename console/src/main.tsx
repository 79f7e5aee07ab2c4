import { render } from "preact";
import { hasLoginCode, redeemLoginCode } from "./api/login";
import { loginProblem, token } from "./api/token";
import { App } from "./app";
import { LoginPage } from "./pages/login";
import { useStore } from "./store";
import { tell } from "./ui/toasts";
import "./styles/base.css";
import "./styles/frame.css";
import "./styles/controls.css";
import "./styles/content.css";
import "./styles/tree.css";

function Root() {
  return useStore(token) ? <App /> : <LoginPage />;
}

// A link that is pasted into an open tab changes only the fragment, and nothing of the old login may stay.
addEventListener("hashchange", () => hasLoginCode() && location.reload());

if (hasLoginCode()) await redeemLoginCode();
if (token.value && loginProblem.value) tell("Your earlier login goes on.", [loginProblem.value]);
render(<Root />, document.body);
