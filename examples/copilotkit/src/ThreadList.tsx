import "./ThreadList.css";

import { type Thread, UseAgentUpdate, useAgent, useThreads } from "@copilotkit/react-core/v2";
import { useEffect, useRef, useState } from "react";

import { hook, threadId } from "./session";

const PAGE_SIZE = 20;
const NAME_CHARS = 200;
const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** A button that opens the user's chats with one agent. They are fetched anew each time. */
export function ThreadList({ agentId }: { agentId: string }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [isOpen, setOpen] = useState(false);
  // Here, because a run tells only those who subscribed before it started.
  const { isRunning } = useAgent({ agentId, updates: [UseAgentUpdate.OnRunStatusChanged] }).agent;

  function open() {
    setOpen(true);
    dialog.current?.showModal();
  }

  return (
    <>
      <button className="threads-button" aria-haspopup="dialog" onClick={open}>
        Chats
      </button>
      <dialog
        ref={dialog}
        className="threads"
        aria-label="Chats"
        closedby="any"
        onClose={() => setOpen(false)}
      >
        <div className="heading">
          <h2>Chats</h2>
          <button onClick={() => dialog.current?.close()}>Close</button>
        </div>
        {isOpen && <Threads agentId={agentId} isRunning={isRunning} />}
      </dialog>
    </>
  );
}

function Threads({ agentId, isRunning }: { agentId: string; isRunning: boolean }) {
  const [includeArchived, setIncludeArchived] = useState(false);
  const [problem, setProblem] = useState("");
  const filter = useRef<HTMLInputElement>(null);
  const list = useThreads({ agentId, includeArchived, limit: PAGE_SIZE });
  const { threads, refetchThreads } = list;

  // The service pushes no changes to the list, and a run may have made or moved a thread.
  const wasRunning = useRef(isRunning);
  useEffect(() => {
    if (wasRunning.current && !isRunning) refetchThreads();
    wasRunning.current = isRunning;
  }, [isRunning, refetchThreads]);

  /** The hook shows a change at once, and goes on showing it even if the service refuses it. */
  async function attempt(verb: string, change: Promise<void>) {
    setProblem("");
    try {
      await change;
    } catch (error) {
      setProblem(`The chat was not ${verb}. ${causeOf(error)}`);
      refetchThreads();
    }
  }

  async function rename({ id }: Thread, name: string) {
    await list.renameThread(id, name);
    if (!name) refetchThreads(); // Only the service knows the name that it falls back to.
  }

  function toggleArchived({ id, archived }: Thread) {
    if (!includeArchived) filter.current?.focus(); // The row is about to go, with its buttons.
    return archived
      ? attempt("brought back", list.unarchiveThread(id))
      : attempt("archived", list.archiveThread(id));
  }

  async function remove({ id }: Thread) {
    filter.current?.focus();
    await list.deleteThread(id);
    // The page still holds its messages, and would store them again with the next one.
    if (id === threadId) location.search = `?hook=${hook}`;
  }

  const failure = list.listError ?? list.fetchMoreError;
  const alert = problem || (failure && `The chats could not be loaded. ${causeOf(failure)}`);

  return (
    <>
      <label>
        <input
          ref={filter}
          type="checkbox"
          checked={includeArchived}
          onChange={(event) => setIncludeArchived(event.target.checked)}
        />
        Show archived
      </label>
      {alert && <p role="alert">{alert}</p>}
      {threads.length === 0 && !failure && <p>{list.isLoading ? "Loading…" : "No chats yet."}</p>}
      <ul>
        {threads.map((thread) => (
          <Row
            key={thread.id}
            thread={thread}
            onRename={(name) => attempt("renamed", rename(thread, name))}
            onToggleArchived={() => toggleArchived(thread)}
            onDelete={() => attempt("deleted", remove(thread))}
          />
        ))}
      </ul>
      {list.hasMoreThreads && <button onClick={list.fetchMoreThreads}>Show older chats</button>}
    </>
  );
}

interface RowProps {
  thread: Thread;
  onRename: (name: string) => void;
  onToggleArchived: () => void;
  onDelete: () => void;
}

function Row({ thread, onRename, onToggleArchived, onDelete }: RowProps) {
  const [asking, setAsking] = useState<"name" | "deletion" | null>(null);
  const link = useRef<HTMLAnchorElement>(null);
  const name = thread.name || "Untitled chat";

  function stopAsking() {
    link.current?.focus();
    setAsking(null);
  }

  return (
    <li>
      <a
        ref={link}
        href={`?${new URLSearchParams({ hook, thread: thread.id })}`}
        aria-current={thread.id === threadId}
        dir="auto"
      >
        {name}
      </a>
      <small>
        {TIME.format(new Date(thread.lastRunAt ?? thread.updatedAt))}
        {thread.archived && " · Archived"}
      </small>
      {asking === null && (
        <div role="group" aria-label={name}>
          <button onClick={() => setAsking("name")}>Rename</button>
          <button onClick={onToggleArchived}>{thread.archived ? "Unarchive" : "Archive"}</button>
          <button onClick={() => setAsking("deletion")}>Delete…</button>
        </div>
      )}
      {asking === "name" && (
        <form
          onSubmit={(event) => {
            event.preventDefault();
            onRename(String(new FormData(event.currentTarget).get("name")).trim());
            stopAsking();
          }}
        >
          <input
            name="name"
            aria-label="Name"
            defaultValue={thread.name ?? ""}
            maxLength={NAME_CHARS}
            onFocus={(event) => event.target.select()}
            autoFocus
          />
          <button>Save</button>
          <button type="button" onClick={stopAsking}>
            Cancel
          </button>
        </form>
      )}
      {asking === "deletion" && (
        <div role="group" aria-label={`Delete ${name}?`}>
          <button className="danger" onClick={onDelete}>
            Delete for good
          </button>
          <button onClick={stopAsking} autoFocus>
            Cancel
          </button>
        </div>
      )}
    </li>
  );
}

/** The hook passes on only the status of a refusal, at the end of its message. */
function causeOf(error: unknown) {
  const status = String(error).match(/\d{3}$/)?.[0];
  if (status === "401") return "Sign in again.";
  if (status === "404") return "It no longer exists.";
  if (status === "409") return "It is running, or the outcome of one of its calls is unknown.";
  return status ? "Try again shortly." : "The service cannot be reached.";
}
