import { loginProblem } from "../api/token";
import { useStore } from "../store";
import { Note } from "../ui/layout";
import { Copyable } from "../ui/values";

export function LoginPage() {
  const problem = useStore(loginProblem);
  return (
    <main class="login">
      <div class="card stack">
        <img src="logo.svg" alt="" width={44} height={44} />
        <h1>Log in to Unclone</h1>
        {problem && <Note>{problem}</Note>}
        <p>
          Run this command, and open the link that it prints. A link works once, within 5 minutes.
        </p>
        <Copyable text="unclone console" />
        <small>
          For a daemon on another machine, first set <code>UNCLONE_URL</code> and{" "}
          <code>UNCLONE_API_KEY</code>.
        </small>
      </div>
    </main>
  );
}
