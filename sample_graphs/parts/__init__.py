"""What the samples share: a chat model, a retriever and the help centre that it searches."""
