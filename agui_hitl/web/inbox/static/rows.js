// What a row of a list says about its request.

import { h } from "./dom.js";
import { tally } from "./signatures.js";
import { agentKind, decider, decisionBadge, outcomeBadge, waitingBadges } from "./status.js";
import { prose } from "./text.js";
import { countdown, shortMoment } from "./time.js";

const line = (left, right) => h("span.line", left, " ", right);
const title = (...text) => h("span.title", text);

/** The agent is named only where there are several, as there are if a sub-agent asks. */
function agentOf(record, namesAgent) {
  const isNamed = record.agent && (namesAgent || record.parentToolCallId);
  return isNamed && [h("span.agent", { title: agentKind(record) }, prose(record.agent)), " "];
}

export function origin(record, namesAgent) {
  return h(
    "span.origin",
    agentOf(record, namesAgent),
    record.kind === "question" ? "Question" : h("code", prose(record.toolName)),
    " · ",
    prose(record.requestedBy),
  );
}

export function summary(record, list, namesAgent) {
  if (list === "granted") return grant(record, namesAgent);
  return (record.status === "pending" ? waiting : decided)(record, namesAgent);
}

function waiting(record, namesAgent) {
  const standing = record.hasVoted ? "You have signed" : "Waiting for someone else";
  const badges = [...waitingBadges(record), tally(record) && h("span.badge.warn", tally(record))];
  const marks = badges.some(Boolean) && h("span.badges", badges);
  return [
    line(title(prose(record.description)), record.canDecide && marks),
    line(origin(record, namesAgent), record.expiresAt && countdown(record.expiresAt)),
    !record.canDecide && line(h("span", standing), marks),
  ];
}

function decided(record, namesAgent) {
  const verdict = h("span", decisionBadge(record), decider(record));
  return [
    title(prose(record.description)),
    line(origin(record, namesAgent), shortMoment(record.decidedAt ?? record.requestedAt)),
    line(verdict, outcomeBadge(record)),
  ];
}

function grant(record, namesAgent) {
  const scope = ["In one conversation of ", prose(record.requestedBy)];
  return [
    title(h("code", prose(record.toolName)), " runs without asking"),
    line(h("span", agentOf(record, namesAgent), scope)),
    line(h("span", "Granted", decider(record), ", ", shortMoment(record.decidedAt))),
    line(h("span.origin", "With “", prose(record.description), "”")),
  ];
}
