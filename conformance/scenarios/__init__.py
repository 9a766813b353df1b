"""Every scenario. Importing a module registers its own."""

from conformance.catalog import REGISTER
from conformance.scenarios import (
    batches,
    decisions,
    events,
    failures,
    histories,
    processes,
    providers,
)

GROUPS = [
    module.__name__.rpartition(".")[2]
    for module in (events, decisions, histories, batches, failures, processes, providers)
]
SCENARIOS = sorted(REGISTER, key=lambda scenario: GROUPS.index(scenario.group))
