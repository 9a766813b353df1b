import { useApprovals } from "@agui-hitl/react";
import { useAgent, useFrontendTool } from "@copilotkit/react-core/v2";
import { Fragment, useState } from "react";
import { z } from "zod";

import { Changes } from "./Changes";

const asText = (value: unknown) => (typeof value === "string" ? value : "");

/** The document, with the changes of any draft that has not been confirmed. */
export function Sheet() {
  const { agent } = useAgent();
  const { isWaiting } = useApprovals();
  const [marked, setMarked] = useState("");
  const confirmed = asText(agent.state?.confirmed);
  const draft = asText(agent.state?.document);
  const isDraft = draft !== confirmed;
  const isGrowing = isDraft && !isWaiting && agent.isRunning;

  useFrontendTool(
    {
      name: "highlight",
      description: "Highlight some words of the document on the user's page.",
      parameters: z.object({ words: z.string().min(1) }),
      // Safe to repeat, so it may run again if the page was reloaded before it answered.
      reconnectBehavior: "resume-pending",
      handler: async ({ words }) => {
        setMarked(words);
        return confirmed.includes(words) ? "I highlighted it." : "Those words are not in it.";
      },
    },
    [confirmed],
  );

  let status = confirmed ? "Saved" : "Empty";
  if (isDraft) status = isGrowing ? "Writing…" : "Not saved yet";

  return (
    // It scrolls, so the keyboard must be able to reach it.
    <section className="sheet" aria-label="Document" tabIndex={0}>
      <p role="status" data-draft={isDraft}>
        {status}
      </p>
      <article>
        {isDraft ? (
          <Changes before={confirmed} after={draft} isGrowing={isGrowing} />
        ) : (
          <Highlighted text={confirmed} words={marked} />
        )}
        {!draft && !confirmed && (
          <p className="hint">
            Ask for a text, and watch it being written here. You then keep it or go back.
          </p>
        )}
      </article>
    </section>
  );
}

function Highlighted({ text, words }: { text: string; words: string }) {
  return (words ? text.split(words) : [text]).map((piece, position) => (
    <Fragment key={position}>
      {position > 0 && <mark>{words}</mark>}
      {piece}
    </Fragment>
  ));
}
