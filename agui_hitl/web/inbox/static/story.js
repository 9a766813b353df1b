// What there is to read about a request: who asks for what, and what has become of it.

import { h, notice, section } from "./dom.js";
import { action, argumentsView } from "./forms.js";
import { linkTo } from "./queue.js";
import { signaturesView, standingView } from "./signatures.js";
import {
  agentKind,
  decider,
  decisionBadge,
  decisionText,
  isKeyed,
  outcomeBadge,
  waitingBadges,
} from "./status.js";
import { literal, prose } from "./text.js";
import { countdown, moment } from "./time.js";
import { changesView, previewView } from "./values.js";

export function byline(record) {
  const isPending = record.status === "pending";
  return [
    decisionBadge(record),
    waitingBadges(record),
    h("span", "Requested by ", h("strong", prose(record.requestedBy))),
    record.agent && h("span", agentKind(record), " ", h("strong", prose(record.agent))),
    moment(record.requestedAt),
    isPending && record.expiresAt && countdown(record.expiresAt),
  ];
}

/** `keep(name, data, build)` gives the view that was built before, if its data is the same. */
export function story(record, me, revoke, keep) {
  const { preview, status, args, originalArgs, editedBy } = record;
  const isPending = status === "pending";
  return [
    record.decidedAt && verdict(record, revoke),
    outcome(record),
    standingView(record, me),
    isPending && record.problem && notice("bad", prose(record.problem)),
    record.kind !== "question" && toolView(record),
    record.note && noteView(record),
    record.why && section("Why it needs approval", h("p", prose(record.why))),
    signaturesView(record),
    preview && keep("preview", preview, () => section("Preview", previewView(preview))),
    keep("edits", [status === "approved", args, originalArgs, editedBy], () => edits(record)),
    !isPending && argumentsView(record),
  ];
}

function toolView({ toolName, toolDescription }) {
  const name = h("code", literal(toolName));
  return toolDescription && section("Tool", h("p.tool", name, prose(toolDescription)));
}

function noteView({ note, requestedBy }) {
  return section(
    "Note from the program",
    h("blockquote", prose(note)),
    h("small", "These are the words of ", prose(requestedBy), ". Nobody has checked them."),
  );
}

function edits({ status, args, originalArgs, editedBy }) {
  if (!originalArgs) return null;
  const isApproved = status === "approved";
  const changes = changesView(originalArgs, args, isApproved ? "Approved" : "Edited");
  const editor = editedBy && h("p", "Last edited by ", h("strong", prose(editedBy)));
  const title = isApproved ? "Changed before approval" : "Changes";
  return (changes || editor) && section(title, editor, changes);
}

export function verdictWords(record) {
  if (record.status === "expired") return "Nobody decided in time, so it was denied";
  return [decisionText(record), decider(record)];
}

function verdict(record, revoke) {
  const grant = [
    h("code", record.toolName),
    " runs without asking for the rest of this conversation.",
  ];
  return section(
    "Decision",
    h("p.spread", h("strong", verdictWords(record)), moment(record.decidedAt)),
    record.grantId &&
      h(
        "p",
        h("a", { href: linkTo("decided", record.grantId) }, "See the approval that granted it"),
      ),
    record.reason && h("blockquote", prose(record.reason)),
    record.status === "answered" && h("blockquote", literal(record.outcome.result)),
    record.remember &&
      h("p.notice.plain.spread", h("span", grant), action("danger", "Revoke", revoke)),
  );
}

function outcome(record) {
  const badge = outcomeBadge(record);
  if (!badge) return null;
  const { status, result, resolvedBy } = record.outcome;
  const needsOperator = status === "unknown" && !record.canResolve;
  return h(
    "section",
    h("div.heading", h("h3", "Outcome"), badge),
    result && h("pre.box", prose(result)),
    resolvedBy && h("small", "Recorded by ", prose(resolvedBy)),
    needsOperator && h("small", "An operator can record what really happened."),
  );
}

export function references(record) {
  const pairs = { Tool: record.toolName, Request: record.id };
  if (!isKeyed(record)) pairs.Thread = record.threadId;
  if (record.tenant) pairs.Tenant = record.tenant;
  const pair = ([name, text]) => [h("dt", name), h("dd", h("code", literal(text)))];
  return section("Reference", h("dl.references", Object.entries(pairs).map(pair)));
}
