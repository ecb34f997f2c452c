"""The debugger proper: steps, graph, why and details on one screen, under one cursor."""
