"""What the provider is to do. It travels as the user's message, so the provider keeps no state."""

from msgspec import Struct, json


class Script(Struct, kw_only=True, omit_defaults=True):
    name: str
    """Unique. It is the order that is refunded, and the first word of the answer."""
    user_messages: int
    """How many the history must hold, so that no server gains by dropping some."""
    tokens: int
    rate: float = 0
    """Tokens a second. Zero is as fast as the provider can write."""
    refund: bool = False
    """Call the tool first, and answer once its result is in the history."""
    hold: bool = False
    """Wait after the first token until the provider is told to release."""

    @property
    def words(self) -> list[str]:
        return [self.name, *(f" w{number}" for number in range(1, self.tokens))]

    def encode(self) -> str:
        return json.encode(self).decode()


read_script = json.Decoder(Script).decode
