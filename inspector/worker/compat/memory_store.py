"""The inside of an InMemoryStore, and the store of a running task."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import CONFIG_KEY_RUNTIME
from langgraph.store.base import Item, PutOp
from langgraph.store.memory import InMemoryStore

Address = tuple[tuple[str, ...], str]
Places = Sequence[tuple[tuple[str, ...], str, str]]  # each a namespace, a key and a path in the value


def store_of(config: RunnableConfig) -> Any:
    return getattr(config["configurable"].get(CONFIG_KEY_RUNTIME), "store", None)


def addresses_in(store: InMemoryStore) -> set[Address]:
    return {(namespace, key) for namespace, items in store._data.items() for key in items}


def place_item(store: InMemoryStore, address: Address, item: Item | None) -> None:
    """With its own times, and without embedding it. None removes it."""
    namespace, key = address
    store._vectors[namespace].pop(key, None)
    if item:
        store._data[namespace][key] = item
    elif namespace in store._data:
        store._data[namespace].pop(key, None)


def texts_to_embed(store: InMemoryStore, puts: Mapping[Address, PutOp]) -> Mapping[str, Places]:
    return store._extract_texts(dict(puts))


def place_vectors(store: InMemoryStore, texts: Mapping[str, Places], vectors: Sequence[list[float]]) -> None:
    for places, vector in zip(texts.values(), vectors, strict=True):
        for namespace, key, path in places:
            store._vectors[namespace][key][path] = vector
