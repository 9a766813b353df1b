"""Lining up two lists of messages, each written as a string with one letter for each text."""


def common(sent: str, stored: str) -> dict[int, int]:
    """Pair the positions of a longest common subsequence.

    Of equal choices it takes the earliest of `sent`, since what a client adds comes last. Each row
    of the usual table is kept as the bits of one integer, so that long histories stay cheap.
    """
    if stored.endswith(sent):
        return {index: len(stored) - len(sent) + index for index in range(len(sent))}
    places: dict[str, int] = {}
    for index, letter in enumerate(stored):
        places[letter] = places.get(letter, 0) | 1 << index
    rows = [every := (1 << len(stored)) - 1]
    for letter in sent:
        hits = rows[-1] & places.get(letter, 0)
        rows.append((rows[-1] + hits | rows[-1] - hits) & every)
    pairs, end = {}, len(stored)
    for index in reversed(range(len(sent))):
        before = (1 << end) - 1
        # A row has a zero for each letter in common.
        if (rows[index + 1] & before).bit_count() < (rows[index] & before).bit_count():
            pairs[index] = end = stored.rindex(sent[index], 0, end)
    return pairs


def stops_at(sent: str, stored: str) -> int | None:
    """Find the stored position at which `sent` ends, if it can be read as adding nothing."""
    if stored.startswith(sent):
        return len(sent) - 1
    if len(sent) > 1 and stored.endswith(sent[-2:]) and len(common(sent, stored)) == len(sent):
        return len(stored) - 1
    return None


def may_go_on(sent: str, stored: str) -> bool:
    """Whether `sent` can also be read as the end of `stored` and one new letter."""
    lead = sent[:-1] if stored.startswith(sent) else sent[-2:-1]
    return sent != stored and stored.endswith(lead)
