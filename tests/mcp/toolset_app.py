"""A service with a stdio server, for tests that kill it."""

import os

from agui_hitl import Agent, Service
from tests.mcp.toolset_support import Unruly

tools = Unruly(os.environ["RECORDS"]).tools(approval={"pay": True, "*": False})
service = Service(Agent(tools=[tools]), lease=1)
