import { useCallback } from "react";

import { CHAT, CHAT_INPUT } from "../chat/copilotkit.js";

/**
 * A ref for the cards' container. Focus moves to a new card, and back to the chat's input after
 * the last. It lands on the card itself, where no key decides anything. It is never taken from a
 * person who is typing, or who works elsewhere on the page. Without `takesFocus` it only moves
 * on from a card that closes.
 */
export function useGuidedFocus({ takesFocus = true } = {}) {
  return useCallback(
    (container: HTMLElement | null) => {
      if (!container) return;
      const chat = container.closest(CHAT);
      const seen = new WeakSet<Element>();
      let focused: Element | null = null;

      function guide(container: HTMLElement) {
        const input = chat?.querySelector<HTMLTextAreaElement>(CHAT_INPUT);
        const cards = [...container.querySelectorAll<HTMLElement>("form")];
        const fresh = cards.find((card) => !seen.has(card));
        for (const card of cards) seen.add(card);

        const active = document.activeElement;
        const isNowhere = !active || active === document.body;
        const isAtRest = active === input ? !input?.value : active?.matches(":disabled");
        const wasRemoved = isNowhere && focused !== null && !focused.isConnected;
        if (takesFocus && fresh && (isNowhere || isAtRest)) fresh.focus();
        else if (wasRemoved) (cards.find((card) => card === home) ?? cards[0] ?? input)?.focus();
      }

      /** The card that last held the focus. */
      let home: Element | null = null;
      const stopping = new AbortController();
      const remember = ({ target }: Event) => {
        focused = target instanceof Element && container.contains(target) ? target : null;
        home = focused?.closest("form") ?? null;
      };
      document.addEventListener("focusin", remember, { signal: stopping.signal });
      const observer = new MutationObserver(() => guide(container));
      observer.observe(container, { childList: true, subtree: true });
      guide(container);
      return () => {
        stopping.abort();
        observer.disconnect();
      };
    },
    [takesFocus],
  );
}
