import { useApprovals } from "@agui-hitl/react";
import { useAgent, useAgentContext, useFrontendTool } from "@copilotkit/react-core/v2";
import { useState } from "react";
import { z } from "zod";

import orders from "../orders.json";

/** Shared with the agent: its tools write `refunded`, and this page writes `storeCredit`. */
interface DeskState {
  /** In dollars, as the digits of a Decimal. */
  refunded?: Record<string, string>;
  storeCredit?: boolean;
}

const dollars = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" }).format;

const cents = (amount: string) => Math.round(Number(amount) * 100);

// On a phone the orders are a row that scrolls.
const bringIntoView = (order: HTMLElement | null) =>
  order?.scrollIntoView({ block: "nearest", inline: "center" });

export function Orders() {
  const { agent } = useAgent();
  const { isWaiting } = useApprovals();
  const state: DeskState = agent.state;
  const refunded = state.refunded ?? {};
  const totalCents = Object.values(refunded).reduce((sum, each) => sum + cents(each), 0);
  const [openId, setOpenId] = useState<string | null>(null);

  useAgentContext({ description: "The order open on the page", value: openId ?? "none" });
  // The box only steers what the agent proposes. Where the money goes is an argument on the card.
  useAgentContext({
    description: "How to pay a refund, unless the user says otherwise",
    value: state.storeCredit ? "Propose store credit." : "Propose the customer's card.",
  });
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
    <aside className="orders" aria-label="Orders">
      <p className="total">
        Refunded in this chat
        <output>{dollars(totalCents / 100)}</output>
      </p>
      <h2>Orders with a complaint</h2>
      {orders.map(({ id, item, total, note }) => (
        <button
          key={id}
          ref={id === openId ? bringIntoView : undefined}
          className="order"
          aria-expanded={id === openId}
          onClick={() => setOpenId(id === openId ? null : id)}
        >
          <strong>{item}</strong>
          <span className="price">{dollars(total)}</span>
          <small>Order {id}</small>
          {refunded[id] && <mark>{dollars(Number(refunded[id]))} refunded</mark>}
          {id === openId && <q>{note}</q>}
        </button>
      ))}
      <label className="option">
        <input
          type="checkbox"
          checked={state.storeCredit ?? false}
          disabled={agent.isRunning || isWaiting}
          onChange={({ target }) => agent.setState({ ...state, storeCredit: target.checked })}
        />
        Propose store credit for new refunds
      </label>
    </aside>
  );
}
