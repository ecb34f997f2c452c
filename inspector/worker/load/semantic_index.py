"""The semantic search that `store.index` in langgraph.json asks for."""

import runpy
from functools import cached_property
from pathlib import Path
from typing import cast

from langchain_core.embeddings import Embeddings
from langgraph.store.base import IndexConfig, ensure_embeddings

from .targets import TargetPlace


def index_of(place: TargetPlace) -> IndexConfig | None:
    if "embed" not in place.store_index:
        return None
    return cast(IndexConfig, place.store_index | {"embed": _DeferredEmbeddings(place)})


class _DeferredEmbeddings(Embeddings):
    """Made at first use, so that a run that embeds nothing needs neither the provider's package nor its key."""

    def __init__(self, place: TargetPlace) -> None:
        self._place = place

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._model.embed_documents(texts)

    def embed_query(self, text: str) -> list[float]:
        return self._model.embed_query(text)

    async def aembed_documents(self, texts: list[str]) -> list[list[float]]:
        return await self._model.aembed_documents(texts)

    async def aembed_query(self, text: str) -> list[float]:
        return await self._model.aembed_query(text)

    @cached_property
    def _model(self) -> Embeddings:
        """`embed` is either "provider:model" or "./file.py:function"."""
        embed = str(self._place.store_index["embed"])
        file, _, name = embed.rpartition(":")
        if not file.endswith(".py"):
            return ensure_embeddings(embed)
        return ensure_embeddings(runpy.run_path(str(Path(self._place.prefix).parent / file))[name])
