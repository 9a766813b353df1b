"""Comparing JSON with what it was, when additions are allowed."""


def losses(old, new, path=""):
    """Each place where `new` lacks a key of `old`, or has another value or length."""
    if isinstance(old, dict) and isinstance(new, dict):
        found = [f"{path}/{key} is gone" for key in old if key not in new]
        pairs = [(key, old[key], new[key]) for key in old if key in new]
    elif isinstance(old, list) and isinstance(new, list):
        found = [f"{path} had {len(old)} items, now {len(new)}"] if len(old) != len(new) else []
        pairs = zip(range(len(old)), old, new, strict=False)
    else:
        # Python holds True equal to 1.
        same = old == new and isinstance(old, bool) == isinstance(new, bool)
        return [] if same else [f"{path} was {old!r}, now {new!r}"]
    return found + [loss for key, a, b in pairs for loss in losses(a, b, f"{path}/{key}")]
