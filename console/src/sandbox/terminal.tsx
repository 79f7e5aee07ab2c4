import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Exit, Sandbox } from "../api/types";
import { Button } from "../ui/button";
import { tellFailure } from "../ui/toasts";
import { pause, whileVisible } from "../visibility";
import { describeExit } from "./processes";
import { XtermScreen } from "./screen";
import { Shell } from "./shell";

const RETRY_MS = 2000;

function Session({ id, restart }: { id: string; restart: () => void }) {
  const box = useRef<HTMLDivElement>(null);
  const [status, setStatus] = useState("Connecting…");
  const [exit, setExit] = useState<Exit>();

  useLayoutEffect(() => {
    let hasEnded = false;
    const screen = new XtermScreen(box.current as HTMLDivElement, {
      type: (input) => shell.type(input),
      resize: () => shell.resize(),
      leave: () => document.querySelector<HTMLElement>(".tabs [aria-current]")?.focus(),
    });
    const shell = new Shell(id, screen, tellFailure);
    const stop = whileVisible(async (signal) => {
      while (!signal.aborted && !hasEnded) {
        try {
          setExit(await shell.attach(signal, () => setStatus("Connected")));
          hasEnded = true;
        } catch (error) {
          if (!signal.aborted) setStatus(`Reconnecting: ${(error as Error).message}`);
          await pause(RETRY_MS, signal);
        }
      }
    });
    // Otherwise what is typed after a dialog would press the button that opened it.
    const takeFocus = () => box.current?.querySelector("textarea")?.focus();
    document.addEventListener("close", takeFocus, true);
    return () => {
      document.removeEventListener("close", takeFocus, true);
      stop();
      screen.close();
    };
  }, []);

  return (
    <div class="shell">
      <div class="shell-screen" ref={box} />
      <footer>
        <span role="status">{exit ? `The shell has ended: ${describeExit(exit)}.` : status}</span>
        {exit ? (
          <Button label="New shell" icon="terminal" run={restart} />
        ) : (
          <span>Ctrl+Shift+↑ leaves the terminal</span>
        )}
      </footer>
    </div>
  );
}

export function TerminalTab({ sandbox }: { sandbox: Sandbox }) {
  const [round, setRound] = useState(0);
  return <Session key={round} id={sandbox.id} restart={() => setRound(round + 1)} />;
}
