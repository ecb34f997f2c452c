from importlib import import_module

from inspector.locations import SAMPLES

NAMES = sorted(path.stem for path in SAMPLES.glob("[!_]*.py"))


def sample(name):
    return import_module(f"sample_graphs.{name}")
