"""The reference agent on ag-ui-langgraph, with LangChain's approval middleware and SQLite."""

from contextlib import asynccontextmanager

from ag_ui_langgraph import LangGraphAgent, add_langgraph_fastapi_endpoint
from copilotkit import CopilotKitMiddleware
from fastapi import FastAPI
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolErrorMiddleware
from langchain.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command

from .. import reference


class ApprovingAgent(LangGraphAgent):
    """Turns AG-UI answers into the middleware's decisions, in the hook that the README names."""

    def langgraph_default_merge_state(self, state, messages, input):
        # Where CopilotKitMiddleware looks for the page's own tools.
        actions = [tool.model_dump(exclude_none=True) for tool in input.tools or ()]
        merged = super().langgraph_default_merge_state(state, messages, input)
        return {**merged, "copilotkit": {"actions": actions, "context": []}}

    def _build_command_from_agui_resume(self, entries, *, open_interrupts=None):
        names = {i.id: i.metadata["langgraph"]["raw"]["name"] for i in open_interrupts or ()}
        known = [entry for entry in entries if entry.interrupt_id in names]
        return Command(resume={e.interrupt_id: decision(e, names[e.interrupt_id]) for e in known})


def decision(entry, name):
    answer = entry.payload if entry.status == "resolved" else {}
    if answer.get("approved") is not True:
        return {"type": "reject"} | ({"message": answer["reason"]} if "reason" in answer else {})
    if "editedArgs" in answer:
        return {"type": "edit", "edited_action": {"name": name, "args": answer["editedArgs"]}}
    return {"type": "approve"}


@asynccontextmanager
async def lifespan(app):
    async with AsyncSqliteSaver.from_conn_string(reference.data_file("peer.db")) as checkpointer:
        await checkpointer.setup()
        gated = {"apply_delta": True, "rebuild": True, "pay": True, "export": True}
        graph = create_agent(
            ChatOpenAI(model=reference.MODEL, use_responses_api=False),
            system_prompt=reference.INSTRUCTIONS,
            tools=[
                tool(reference.ping),
                tool(reference.get_value),
                tool(reference.apply_delta),
                tool("rebuild")(reference.rebuild_in_time),
                tool(reference.pay),
                tool(reference.export),
            ],
            middleware=[
                HumanInTheLoopMiddleware(gated, interrupt_mode="per_call"),
                ToolErrorMiddleware(lambda error, request: f"Failed: {type(error).__name__}"),
                CopilotKitMiddleware(),
            ],
            checkpointer=checkpointer,
        )
        agent = ApprovingAgent(
            name="default",
            graph=graph,
            enable_legacy_on_interrupt_event=False,
            emit_raw_events=False,
        )
        add_langgraph_fastapi_endpoint(app, agent, "/")
        yield


app = FastAPI(lifespan=lifespan)
