"""Who calls the service. Every tenant has people with the same ids, and each has a key."""

TENANTS = [None, "north", "south", "west"]
"""The first release knows only the first."""
FINANCE = ["finance-1", "finance-2", "finance-3"]
SIGNERS = ["signer-1", "signer-2", "signer-3", "signer-4"]
ROLES = {
    # These two hold the role, so only the bar on approving one's own call keeps them out.
    "requester": ["finance"],
    "program": ["finance"],
    "operator": ["operator"],
    "outsider": [],
    **{name: ["finance"] for name in FINANCE},
    **{name: [] for name in SIGNERS},
}


def key_of(tenant, person):
    return f"chaos-key.{tenant}.{person}"


def api_keys(tenants):
    """The content of an `--api-keys-file`."""
    return {
        key_of(tenant, person): {"id": person, "roles": roles}
        | ({"tenant": tenant} if tenant else {})
        for tenant in tenants
        for person, roles in ROLES.items()
    }


def rules_for(tool, args, requester):
    """Each rule that a call must meet, as the people who may sign and how many of them must.

    This is what the manual says of the tools in `app.py`, worked out without the service's code.
    """
    finance = {name for name, roles in ROLES.items() if "finance" in roles}
    named = set(args.get("signers", ())) - {requester}, 3 if args["amount"] >= 500 else 2
    match tool:
        case "look_up":
            return []
        case "pay_by_finance":
            return [(finance - {requester}, 1)]
        case "pay_often":
            return [(finance, 1)]
        case "pay_jointly":
            return [named]
        case "pay_jointly_later":
            return [(finance - {requester}, 1), named]
    return [({"operator" if requester == "program" else requester}, 1)]


def approvers_of(rules):
    return {name for people, _ in rules for name in people}


def are_met(rules, signers):
    return all(len(people & signers) >= quorum for people, quorum in rules)
