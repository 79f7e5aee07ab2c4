// The commands that were started through the API, and on request every process of the guest.
import { useEffect, useState } from "preact/hooks";
import { ApiError, call, lines, list, type Options, path } from "../api/http";
import { useLoad } from "../api/load";
import type { Exit, OutputLine, Process, Sandbox } from "../api/types";
import { fromBase64, printable } from "../format";
import { Button, IconButton } from "../ui/button";
import { ask } from "../ui/dialog";
import { Await, Failure } from "../ui/failure";
import { Select } from "../ui/form";
import { Card } from "../ui/layout";
import { Log, withoutEscapes } from "../ui/log";
import { Table } from "../ui/table";
import { Badge } from "../ui/values";
import { whileVisible } from "../visibility";

const KEPT_CHARACTERS = 256 * 1024;
/** BusyBox's ps has no such options. */
const LIST_ALL = "ps -N --ppid 2 -p 2 f -o pid,user,pcpu,rss,etime,args 2>/dev/null || ps";

export function describeExit({ status, signal, timed_out, out_of_memory }: Exit): string {
  if (out_of_memory) return "killed for memory";
  if (timed_out) return "timed out";
  return signal ? `signal ${signal}` : `exit ${status}`;
}

function Output({
  method,
  target,
  json,
}: {
  method: "GET" | "POST";
  target: string;
  json?: Options["json"];
}) {
  const [shown, setShown] = useState<{ text: string; isOver?: boolean; error?: Error }>({
    text: "",
  });
  useEffect(
    () =>
      whileVisible(async (signal) => {
        const decoder = new TextDecoder();
        let text = "";
        try {
          for await (const line of lines<OutputLine>(method, target, { json, signal })) {
            if (line.error) throw new ApiError(line.error);
            text = (text + decoder.decode(fromBase64(line.data ?? ""), { stream: true })).slice(
              -KEPT_CHARACTERS,
            );
            setShown({ text, isOver: line.type === "exit" });
          }
        } catch (error) {
          if (!signal.aborted) setShown({ text, isOver: true, error: error as Error });
        }
      }),
    [],
  );
  return (
    <>
      <Log label="Output">
        {withoutEscapes(shown.text) || (shown.isOver ? "No output." : "Waiting for output…")}
      </Log>
      {shown.error && <Failure error={shown.error} />}
    </>
  );
}

export function Processes({ sandbox: { id } }: { sandbox: Sandbox }) {
  const loaded = useLoad(
    id,
    (signal) => list<Process>(path`/sandboxes/${id}/processes`, { signal }),
    { every: 2 },
  );
  const showAll = () =>
    ask({
      title: "All processes",
      wide: true,
      body: (
        <Output
          method="POST"
          target={path`/sandboxes/${id}/exec`}
          json={{ command: LIST_ALL, timeout_seconds: 60 }}
        />
      ),
    });
  const showOutput = (process: Process) =>
    ask({
      title: `Output of PID ${process.pid}`,
      wide: true,
      body: <Output method="GET" target={path`/sandboxes/${id}/processes/${process.id}/output`} />,
    });
  const stop = (process: Process) =>
    ask({
      title: `Signal PID ${process.pid}?`,
      verb: "Send",
      danger: true,
      body: (
        <Select
          label="Signal"
          name="signal"
          hint="It goes to the command's whole process group."
          options={["TERM", "KILL", "INT", "HUP"].map((name) => [name, `SIG${name}`])}
        />
      ),
      run: (answers) =>
        call("POST", path`/sandboxes/${id}/processes/${process.id}/signal`, {
          json: { signal: answers.text("signal") },
        }),
    });
  return (
    <Card
      title="Commands"
      about="Those that were started through Unclone and still run, or lately did."
      actions={<Button label="List all processes" run={showAll} />}
    >
      <Await loaded={loaded}>
        {(processes) => (
          <Table
            rows={[...processes].reverse()}
            keyOf={(process) => process.id}
            wide="Command"
            columns={{
              PID: ({ pid }) => <span class="mono">{pid}</span>,
              State: ({ exit }) => (
                <Badge tone={exit ? (exit.status ? "bad" : "plain") : "good"}>
                  {exit ? describeExit(exit) : "running"}
                </Badge>
              ),
              User: ({ user }) => user,
              Command: ({ command }) => <span class="mono">{printable(command.join(" "))}</span>,
            }}
            actions={(process) => (
              <>
                {!process.exit && (
                  <IconButton label="Signal" icon="close" tone="danger" run={() => stop(process)} />
                )}
                <IconButton label="Output" icon="terminal" run={() => showOutput(process)} />
              </>
            )}
            empty="No command has run yet. Open the terminal, or use ‘unclone exec’."
          />
        )}
      </Await>
    </Card>
  );
}
