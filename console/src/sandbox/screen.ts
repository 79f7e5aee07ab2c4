// xterm.js, set up for output that cannot be trusted.
import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import "@xterm/xterm/css/xterm.css";
import type { Screen } from "./shell";

const HYPERLINK = 8;

const THEME = {
  background: "#111118",
  foreground: "#e2e2ea",
  cursor: "#a5a0fa",
  selectionBackground: "#4f46e577",
  black: "#33333f",
  red: "#f47272",
  green: "#4fd1a1",
  yellow: "#f0c05a",
  blue: "#7aa5f8",
  magenta: "#c396f7",
  cyan: "#5ccfe0",
  brightBlack: "#7a7a8e",
  brightRed: "#fa9a9a",
  brightGreen: "#82e5bf",
  brightYellow: "#f7d78d",
  brightBlue: "#9dbdfa",
  brightMagenta: "#d7b8fa",
  brightCyan: "#8fe2ee",
};

interface Listener {
  type(input: BlobPart): void;
  resize(): void;
  /** The user wants the focus back. */
  leave(): void;
}

export class XtermScreen implements Screen {
  private readonly terminal: Terminal;
  private readonly resizing: ResizeObserver;
  private waitingReplays = 0;

  constructor(element: HTMLElement, listener: Listener) {
    const { fontFamily } = getComputedStyle(element);
    const terminal = new Terminal({
      theme: THEME,
      fontFamily,
      fontSize: 13,
      lineHeight: 1.2,
      scrollback: 10_000,
    });
    const fit = new FitAddon();
    terminal.loadAddon(fit);
    terminal.open(element);
    fit.fit();
    terminal.focus();
    // A guest's link could say one thing and lead to another.
    terminal.parser.registerOscHandler(HYPERLINK, () => true);
    // Old output can hold questions to the terminal, which were answered when they were new.
    terminal.onData(
      (text) => (this.waitingReplays > 0 && text.startsWith("\x1b")) || listener.type(text),
    );
    terminal.onBinary((text) =>
      listener.type(Uint8Array.from(text, (letter) => letter.charCodeAt(0))),
    );
    terminal.onResize(() => listener.resize());
    terminal.attachCustomKeyEventHandler(({ ctrlKey, shiftKey, key }) => {
      const leaves = ctrlKey && shiftKey && key === "ArrowUp";
      if (leaves) listener.leave();
      return !leaves && !(ctrlKey && key === "c" && terminal.hasSelection());
    });
    this.terminal = terminal;
    this.resizing = new ResizeObserver(() => fit.fit());
    this.resizing.observe(element);
  }

  size() {
    return { rows: this.terminal.rows, columns: this.terminal.cols };
  }

  clear(): void {
    this.terminal.reset();
  }

  write(bytes: Uint8Array, isReplay: boolean): Promise<void> {
    if (isReplay) this.waitingReplays++;
    return new Promise((resolve) =>
      this.terminal.write(bytes, () => {
        if (isReplay) this.waitingReplays--;
        resolve();
      }),
    );
  }

  close(): void {
    this.resizing.disconnect();
    this.terminal.dispose();
  }
}
