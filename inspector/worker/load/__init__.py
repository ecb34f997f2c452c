"""From a target to a compiled graph, and what can be told of that graph before it runs."""
