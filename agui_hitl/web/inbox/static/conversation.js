// What the requester and the agent said before a call.

import { api, credentials } from "./api.js";
import { button, fill, h, section } from "./dom.js";
import { prose } from "./text.js";

export function conversationView(record) {
  const content = h("div", h("p.muted", "Loading…"));

  function message({ role, content }) {
    const isUser = role === "user";
    const speaker = h("span.speaker", isUser ? prose(record.requestedBy) : "Agent");
    return h(isUser ? "li.user" : "li", speaker, h("p", prose(wordsOf(content))));
  }

  async function load() {
    try {
      const spoken = (await api.conversation(record.id)).messages.filter((each) => each.content);
      const none = h("p.muted", "No messages to show.");
      fill(content, spoken.length ? h("ol.messages", spoken.map(message)) : none);
    } catch (error) {
      if (error.status === 401) credentials.addEventListener("accepted", load, { once: true });
      if (error.status === 404) fill(content, h("p.muted", "The conversation has been deleted."));
      else fill(content, h("p.muted", error.message), button("quiet", "Try again", load));
    }
  }

  load();
  return section("Conversation", content);
}

/** An attachment is named and not loaded: its address is the requester's choice. */
function wordsOf(content) {
  if (typeof content === "string") return content;
  return content.map((part) => (part.type === "text" ? part.text : `[${part.type}]`)).join("\n");
}
