from importlib import import_module

from inspector.locations import SAMPLES

NAMES = sorted(path.stem for path in SAMPLES.glob("[!_]*.py"))
HAND_BUILT = [name for name in NAMES if name != "help_desk"]  # its inner edges are LangChain's


def sample(name):
    return import_module(f"sample_graphs.{name}")
