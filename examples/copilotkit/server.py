"""The service and the example's two built pages on one port. Run `python server.py`."""

import argparse
import os
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import editor
import uvicorn
from aftercare import create_claims_agent, send_replacement
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from shop import list_orders, refund
from shop_script import claims_reply, reply

from agui_hitl import Agent, Caller, Service, ask_user, policy, tool
from agui_hitl.auth import ApiKeys
from agui_hitl.testing import ScriptedModel

HERE = Path(__file__).parent
INSTRUCTIONS = """You help the support staff of a coffee shop with refunds. Be brief.
Look an order up before you refund it. If you are not sure which one is meant, use ask_user.
Never ask for confirmation yourself: a person approves each refund when you call the tool."""
# Fit only for a trial on loopback. Real keys are long, random, and kept out of the source.
TEAM = {
    "requester-key": Caller("requester"),
    "finance-key": Caller("finance-lead", roles=["finance"]),
    "controller-key": Caller("controller", roles=["finance"]),
}


def finance_signs(proposal: policy.Proposal) -> policy.Verdict:
    if proposal.tool not in ("refund", "send_replacement"):
        return policy.allow()
    if proposal.tool == "refund" and Decimal(proposal.args["amount"]) > 100:
        return policy.ask("A refund above $100 takes two people.", roles=["finance"], quorum=2)
    return policy.ask(roles=["finance"])


def create_app(service: Service) -> FastAPI:
    app = FastAPI()
    app.include_router(service.router)
    app.mount("/", StaticFiles(directory=HERE / "dist", html=True))
    return app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--store", default=f"sqlite:///{HERE / 'refunds.db'}")
    parser.add_argument("--model", default="gpt-4.1", help="used if OPENAI_API_KEY is set")
    parser.add_argument("--team", action="store_true", help="sign in, and let only finance approve")
    options = parser.parse_args()
    if not (HERE / "dist").is_dir():
        parser.error(f"the page is not built: run `make example` in {HERE.parents[1]}")

    real_model = options.model if os.environ.get("OPENAI_API_KEY") else None
    model = real_model or ScriptedModel(reply, delay=0.03)
    # In a team, the policy asks instead of the tool.
    gated = [
        tool(approval=replace(each.approval, when=not options.team))(each.function)
        for each in (refund, send_replacement)
    ]
    claims = create_claims_agent(real_model or ScriptedModel(claims_reply, delay=0.03))
    agent = Agent(
        model,
        instructions=INSTRUCTIONS,
        tools=[list_orders, *gated, ask_user, claims.as_tool()],
        policy=[finance_signs] if options.team else [],
    )
    auth = ApiKeys(TEAM) if options.team else None
    writer = editor.create_agent(real_model or ScriptedModel(editor.reply, delay=0.05))
    app = create_app(Service(agent, writer, store=options.store, auth=auth))
    [model_name] = agent.models
    print(f"The refund desk is at http://127.0.0.1:{options.port}, with model {model_name}")
    if options.team:
        print("Sign in to the chat with requester-key, and to /inbox with finance-key.")
        print("A refund of more than $100 also needs controller-key.")
    # An open page holds a stream, which would otherwise keep Ctrl-C waiting.
    uvicorn.run(app, port=options.port, log_level="warning", timeout_graceful_shutdown=2)


if __name__ == "__main__":
    main()
