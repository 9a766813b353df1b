/** Set by `Approvals` before any card is drawn. */
export const session = { runtimeUrl: "", threadId: () => "", headers: {} as Record<string, string> };
