"""ag-ui-langgraph with checkpoints in memory, written once a run, and no raw events."""

from ag_ui_langgraph import LangGraphAgent, add_langgraph_fastapi_endpoint
from fastapi import FastAPI
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from openai import DefaultAioHttpClient

from benchmarks.targets import shop


class CheckpointAtExit(LangGraphAgent):
    def get_stream_kwargs(self, *args, **kwargs):
        return {**super().get_stream_kwargs(*args, **kwargs), "durability": "exit"}


graph = create_agent(
    ChatOpenAI(model=shop.MODEL, use_responses_api=False, http_async_client=DefaultAioHttpClient()),
    system_prompt=shop.INSTRUCTIONS,
    tools=[tool(shop.refund)],
    middleware=[HumanInTheLoopMiddleware({"refund": True}, interrupt_mode="per_call")],
    checkpointer=InMemorySaver(),
)
agent = CheckpointAtExit(
    name="default",
    graph=graph,
    enable_legacy_on_interrupt_event=False,
    emit_interrupt_outcome=True,
    emit_raw_events=False,
)

app = FastAPI()
add_langgraph_fastapi_endpoint(app, agent, "/")
