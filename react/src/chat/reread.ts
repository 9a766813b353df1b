import { type Agent, type Core, newId } from "./copilotkit.js";

const readingRuns = new WeakMap<Agent, Set<string>>();

/**
 * Brings the chat up to date, and follows a run that is in progress. It changes nothing stored,
 * because the service takes a run without messages as a request to read the thread.
 *
 * `connectAgent` reads too, but it empties the chat first, which loses the scroll position and the
 * focus. And behind CopilotKit's runtime it never reaches the service.
 */
export function reread(core: Core, agent: Agent) {
  const runId = newId();
  runsOf(agent).add(runId);
  return core.runAgent({ agent, runId });
}

function runsOf(agent: Agent) {
  const known = readingRuns.get(agent);
  if (known) return known;
  const runs = new Set<string>();
  readingRuns.set(agent, runs);
  agent.use((input, next) =>
    next.run(runs.delete(input.runId) ? { ...input, messages: [] } : input),
  );
  return runs;
}
