"""What each agent can do, in AG-UI's terms."""

from agui_hitl.agent import Agent
from agui_hitl.agui.request import Pause
from agui_hitl.operations.schemas import AgentRecord


def describe(agent: Agent, pause: Pause) -> AgentRecord:
    tools = [
        {
            "name": tool.name,
            "description": tool.spec.description,
            "parameters": tool.spec.parameters,
            "metadata": {
                "approval": "sometimes" if callable(when := tool.approval.when) else _ASKS[when],
                "idempotent": tool.idempotent,
            },
        }
        for tool in agent.tools.values()
    ]
    capabilities = {
        "identity": {"name": agent.name, "description": agent.description, "type": "agui-hitl"},
        "transport": {"streaming": True},
        "tools": {"supported": True, "items": tools, "parallelCalls": True, "clientProvided": True},
        "state": {"snapshots": True, "deltas": True, "persistentState": True},
        "reasoning": {"supported": True, "streaming": True, "encrypted": True},
        "multimodal": {"input": {"image": True, "audio": True, "pdf": True, "video": False}},
        "execution": {"maxIterations": agent.max_turns},
        "humanInTheLoop": {
            "supported": True,
            "approvals": True,
            "approveWithEdits": True,
            "feedback": any(tool.kind == "question" for tool in agent.tools.values()),
            "interrupts": pause != "confirm_changes",
        },
        "custom": {"models": list(agent.models), "extraInstructions": agent.extra_instructions},
    }
    return AgentRecord(
        name=agent.name, description=agent.description, tools=tools, capabilities=capabilities
    )


_ASKS = {True: "always", False: "by policy"}
