"""Every scenario. Importing a module registers its own."""

from ..catalog import REGISTER
from . import (
    batches,
    clients,
    decisions,
    deploys,
    events,
    failures,
    histories,
    limits,
    outcomes,
    processes,
    providers,
)

MODULES = (
    *(events, decisions, histories, clients, batches, failures),
    *(outcomes, limits, processes, deploys, providers),
)
GROUPS = [module.__name__.rpartition(".")[2] for module in MODULES]
SCENARIOS = sorted(REGISTER, key=lambda scenario: GROUPS.index(scenario.group))
