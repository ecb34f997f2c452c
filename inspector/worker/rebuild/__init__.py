"""Rebuilds, from checkpoints, what a task and its routers saw: for forks, what-ifs, checks and generated tests."""
