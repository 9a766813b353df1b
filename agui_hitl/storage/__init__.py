"""How threads, approvals and the audit trail are kept in a store.

This package owns the stored format, the keys, the indexes and the queries. Nothing above it builds
a tag or touches a `Store`.
"""

from agui_hitl.storage.format import FORMAT
from agui_hitl.storage.storage import REQUEST_PATIENCE, Storage
from agui_hitl.stores import Store, open_store
from agui_hitl.stores.memory import MemoryStore

__all__ = ["FORMAT", "REQUEST_PATIENCE", "MemoryStore", "Storage", "Store", "open_store"]
