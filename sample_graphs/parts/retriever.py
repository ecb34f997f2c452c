"""A custom retriever: exact keyword matches first, topped up by similarity from a vector store."""

import zlib

from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.retrievers import BaseRetriever
from langchain_core.vectorstores import InMemoryVectorStore, VectorStore

from sample_graphs.parts.corpus import ARTICLES
from sample_graphs.parts.text import coverage

DIMENSIONS = 512


class KeywordFirstRetriever(BaseRetriever):
    """Each result's metadata says under `match` whether a keyword or similarity found it."""

    documents: list[Document]
    store: VectorStore
    k: int = 3

    def _get_relevant_documents(self, query: str, *, run_manager: CallbackManagerForRetrieverRun) -> list[Document]:
        scored = [(coverage(query, document.page_content), document) for document in self.documents]
        exact = [document for score, document in sorted(scored, key=lambda pair: -pair[0]) if score][: self.k]
        found = [_marked(document, "keyword") for document in exact]
        if len(found) < self.k:
            taken = {document.id for document in exact}
            similar = self.store.similarity_search(query, k=self.k)
            found += [_marked(document, "similarity") for document in similar if document.id not in taken]
        return found[: self.k]


class TrigramEmbeddings(Embeddings):
    """Counts runs of three letters, so it finds misspelt words. It knows nothing of meaning."""

    def embed_query(self, text: str) -> list[float]:
        vector = [0.0] * DIMENSIONS
        padded = f"  {text.lower()} "
        for at in range(len(padded) - 2):
            vector[zlib.crc32(padded[at : at + 3].encode(errors="replace")) % DIMENSIONS] += 1
        return vector

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.embed_query(text) for text in texts]


def help_centre(k: int = 3) -> KeywordFirstRetriever:
    documents = [Document(text, id=name) for name, text in ARTICLES.items()]
    store = InMemoryVectorStore.from_documents(documents, TrigramEmbeddings())
    return KeywordFirstRetriever(documents=documents, store=store, k=k)


def _marked(document: Document, match: str) -> Document:
    return Document(document.page_content, id=document.id, metadata={**document.metadata, "match": match})
