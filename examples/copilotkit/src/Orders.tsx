import { useAgent, useAgentContext, useFrontendTool } from "@copilotkit/react-core/v2";
import { useState } from "react";
import { z } from "zod";

import orders from "../orders.json";

/** Shared with the agent: its tools write `refunded`, and this page writes `storeCredit`. */
interface DeskState {
  refunded?: Record<string, number>;
  storeCredit?: boolean;
}

const dollars = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" }).format;

export function Orders() {
  const { agent } = useAgent();
  const state: DeskState = agent.state;
  const refunded = state.refunded ?? {};
  const [openId, setOpenId] = useState<string | null>(null);

  useAgentContext({ description: "The order open on the page", value: openId ?? "none" });
  useFrontendTool({
    name: "show_order",
    description: "Open an order on the user's page.",
    parameters: z.object({ order: z.string() }),
    // Safe to repeat, so it may run again if the page was reloaded before it answered.
    reconnectBehavior: "resume-pending",
    handler: async ({ order }) => {
      if (!orders.some(({ id }) => id === order)) return `There is no order ${order}.`;
      setOpenId(order);
      return `Order ${order} is open on the page.`;
    },
  });

  return (
    <aside className="orders">
      <p className="total">
        Refunded in this chat
        <output>{dollars(Object.values(refunded).reduce((sum, each) => sum + each, 0))}</output>
      </p>
      <h2>Orders with a complaint</h2>
      {orders.map(({ id, item, total, note }) => (
        <button
          key={id}
          className="order"
          aria-expanded={id === openId}
          onClick={() => setOpenId(id === openId ? null : id)}
        >
          <strong>{item}</strong>
          <span className="price">{dollars(total)}</span>
          <small>Order {id}</small>
          {refunded[id] && <mark>{dollars(refunded[id])} refunded</mark>}
          {id === openId && <q>{note}</q>}
        </button>
      ))}
      <label className="option">
        <input
          type="checkbox"
          checked={state.storeCredit ?? false}
          disabled={agent.isRunning}
          onChange={({ target }) => agent.setState({ ...state, storeCredit: target.checked })}
        />
        Pay refunds as store credit
      </label>
    </aside>
  );
}
