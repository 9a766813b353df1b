"""What the clients ask for, and how often."""

from tests.faults.chaos.people import FINANCE, SIGNERS

FIRST_TOOLS = ["pay"] * 5 + ["pay_idempotently", "pay_by_finance"] * 2 + ["pay_promptly"]
"""Their threads stay in the format that the first release reads."""
BACKGROUND_TOOLS = ["pay_later"] * 3 + ["pay_soon", "pay_jointly_later"]
TOOLS = FIRST_TOOLS + BACKGROUND_TOOLS + ["pay_jointly"] * 3
KEYED_TOOLS = FIRST_TOOLS + ["pay_jointly"] * 4


def first_messages(random):
    """The steps of each message in a conversation that the first release can hold."""
    return _messages(random, lambda: random.choice(FIRST_TOOLS))


def mixed_messages(random):
    def step():
        luck = random.random()
        if luck < 0.2:
            return random.choices(TOOLS, k=random.choice([1, 1, 2]))
        return "pay_remotely" if luck < 0.27 else random.choice(TOOLS)

    messages = _messages(random, step)
    for steps in messages:
        if random.random() < 0.1:
            place = random.randint(0, len(steps))
            steps[place:place] = ["look_up"] * random.randint(2, 3)
    return messages


def repetitive_messages(random):
    """One tool over and over, for grants. The sub-agent's calls need a grant of their own."""
    steps = ["pay_often"] * 6 + [["pay_often"], "pay"]
    return _messages(random, lambda: random.choice(steps), random.randint(3, 5))


def _messages(random, step, count=None):
    sizes = random.choices([1, 1, 1, 2, 3], k=count or random.randint(1, 3))
    return [[step() for _ in range(size)] for size in sizes]


def arguments(random, tool, order):
    signers = []
    if tool.startswith("pay_jointly"):
        # Being named does not let a requester sign. One of finance may count for two rules.
        signers = random.sample([*SIGNERS, FINANCE[0]], 3) + ["requester"] * random.randint(0, 1)
    seconds = random.choice([0, 0, 0, 0.05, 0.3, 1])
    return {
        "order": order,
        "amount": random.randrange(1, 700),
        "signers": signers,
        "seconds": seconds,
    }


def edited(random, tool, args):
    """Other arguments for the same order, which may need other people, or more of them."""
    other = arguments(random, tool, args["order"])
    other["amount"] += other["amount"] == args["amount"]
    return other if random.random() < 0.5 else args | {"amount": other["amount"]}
