"""What is known about other people's code: where it lives, and whether it is free of effects."""

import functools
import io
import sys
import sysconfig
from collections.abc import Sequence
from types import (
    BuiltinFunctionType,
    ClassMethodDescriptorType,
    CodeType,
    FunctionType,
    MethodDescriptorType,
    MethodWrapperType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any, Final, NamedTuple

from . import inert


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


HOOKS: Final = "__inspector__"
"""The keyword-only parameter through which a rewritten function reaches its frame."""

OUR_WRAPPERS: Final[dict[Any, Any]] = {}
"""What the recorder put in place of a library's function, with that function. A wrapper is known as what it wraps."""

MUTATORS: Final = words(
    "append appendleft extend extendleft insert add update pop popleft popitem remove discard clear setdefault sort "
    "reverse rotate subtract move_to_end difference_update intersection_update symmetric_difference_update "
    "__setitem__ __delitem__ __setattr__ __delattr__ __iadd__ __imul__ __ior__ __iand__ __isub__ __ixor__ __init__"
)
"""The methods by which a collection changes itself."""

_CHANGE_FIRST_ARGUMENT = words(
    "setattr delattr setitem delitem iadd iconcat imul ior iand isub ixor shuffle update_wrapper "
    "heappush heappop heapify heapreplace heappushpop insort insort_left insort_right"
)
_STANDARD_FOLDER = sysconfig.get_path("stdlib")
_FRAMEWORKS = ("langchain", "langgraph", "langsmith", "pydantic", "typing_", "annotated_types")
_ROUTING_MODULES = ("langgraph.prebuilt.", "langchain.agents.")
_MAX_HELPER_LINES = 40

_PURE_MODULES = words(
    "abc base64 binascii bisect builtins calendar cmath collections copy dataclasses datetime decimal difflib enum "
    "fnmatch fractions functools hashlib heapq html ipaddress itertools json keyword math numbers operator re shlex "
    "sre statistics string struct textwrap types typing typing_extensions unicodedata zlib zoneinfo blake2 sha2 "
    "pydantic pydantic_core"
)
_PURE_PREFIXES = ("langchain_core.messages", "langchain_core.documents", "langgraph.types", "urllib.parse")
_PURE_NAMES = {
    "ast": words("literal_eval"),
    "contextlib": words("suppress nullcontext"),
    "inspect": words("isawaitable iscoroutine iscoroutinefunction isclass isfunction ismethod signature"),
    "asyncio": words("iscoroutine iscoroutinefunction"),
    "numpy": words("array asarray mean median std var sum min max argmax argmin any all dot abs norm item tolist"),
    "posixpath": words("join basename dirname split splitext normpath isabs"),
    "uuid": words("UUID uuid3 uuid5"),
}
_IMPURE_NAMES = words(
    "open input exec eval compile __import__ breakpoint globals now today utcnow interrupt methodcaller "
    "setcontext register parse_file __subclasses__ lru_cache cache"
)
_ENDLESS = words("count cycle repeat")
_READS_SETTINGS = {"os": words("getenv"), "logging": words("getLogger isEnabledFor getEffectiveLevel getChild")}
LOG_METHODS: Final = words("debug info warning warn error exception critical fatal log trace success msg")

_WRITES = {
    "os": words("remove unlink rename replace mkdir makedirs rmdir system write putenv chmod symlink truncate"),
    "posix": words("remove unlink rename replace mkdir rmdir system write putenv chmod symlink truncate"),
    "pathlib": words("write_text write_bytes touch unlink mkdir rmdir rename replace chmod symlink_to"),
    "shutil": words("copy copy2 copyfile copytree move rmtree"),
    "subprocess": words("run call check_call check_output Popen"),
    "socket": words("send sendall sendto"),
    "smtplib": words("sendmail send_message"),
    "urllib": words("urlopen"),
    "requests": words("get post put patch delete request"),
    "httpx": words("get post put patch delete request"),
    "aiohttp": words("get post put patch delete request"),
    "csv": words("writerow writerows"),
    "langgraph": words("put aput delete adelete"),  # a store
}
_SQL_CHANGES = ("insert", "update", "delete", "create", "drop", "alter", "replace")


class Identity(NamedTuple):
    """Which function or class something is."""

    module: str
    name: str
    owner: str = ""  # the class of a method

    @property
    def package(self) -> str:
        return self.module.partition(".")[0].lstrip("_")


def identify(function: Any) -> Identity:
    kind = type(function)
    if kind is FunctionType:
        function = OUR_WRAPPERS.get(function, function)
        *scopes, name = function.__code__.co_qualname.split(".")
        owner = scopes[-1] if scopes and scopes[-1] != "<locals>" else ""
        return Identity(str(function.__globals__.get("__name__", "")), name, owner)
    if issubclass(kind, BuiltinFunctionType):
        bound = function.__self__
        if bound is None or type(bound) is ModuleType:
            return Identity(function.__module__ or getattr(bound, "__name__", "builtins"), function.__name__)
        classes = (bound if inert.is_a(bound, type) else type(bound)).__mro__
        owner_class = next((base for base in classes if function.__name__ in vars(base)), classes[0])
        return Identity(owner_class.__module__, function.__name__, owner_class.__name__)
    if kind in (MethodDescriptorType, WrapperDescriptorType, MethodWrapperType, ClassMethodDescriptorType):
        return Identity(function.__objclass__.__module__, function.__name__, function.__objclass__.__name__)
    if issubclass(kind, type):
        return Identity(str(function.__module__), function.__name__)
    if kind.__module__.startswith("numpy"):
        return Identity("numpy", getattr(function, "__name__", ""))
    return Identity(str(kind.__module__), "__call__", kind.__name__)


@functools.lru_cache(maxsize=2048)
def is_installed(file: str) -> bool:
    """Whether a file belongs to Python or to an installed package, and not to the user's project."""
    return file.startswith((_STANDARD_FOLDER, "<frozen ")) or "site-packages" in file or "dist-packages" in file


def is_installed_class(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return is_installed(file) if file else kind.__module__.lstrip("_") in sys.stdlib_module_names


def is_machinery(module: str, file: str) -> bool:
    """Whether code belongs to Python itself, or to LangGraph and the libraries under it."""
    package = module.partition(".")[0]
    return is_installed(file) and (package in sys.stdlib_module_names or package.startswith(_FRAMEWORKS))


def is_generated(code: CodeType, module: str) -> bool:
    """Whether this is a method that `dataclass` or `namedtuple` wrote."""
    return code.co_qualname.startswith("__create_fn__.") or module.startswith("namedtuple_")


def is_routing_helper(function: FunctionType, identity: Identity) -> bool:
    """Whether this is a small function of the kind that prebuilt agents route with."""
    if identity.owner or not identity.module.startswith(_ROUTING_MODULES):
        return False
    return len({line for _, _, line in function.__code__.co_lines()}) <= _MAX_HELPER_LINES


@functools.lru_cache(maxsize=2048)
def is_pure(identity: Identity) -> bool:
    """Whether the result depends on the arguments alone, and nothing but they can be changed."""
    package, name = identity.package, identity.name
    if name in _IMPURE_NAMES and (package, name) != ("re", "compile"):
        return False
    if name == "__call__":
        return identity.owner in ("itemgetter", "attrgetter", "TextAccessor", "NewType")
    if package == "pathlib":
        return identity.owner.startswith("Pure") or name.endswith("Path")
    if package == "itertools" and name in _ENDLESS:
        return False
    return (
        package in _PURE_MODULES or identity.module.startswith(_PURE_PREFIXES) or name in _PURE_NAMES.get(package, ())
    )


def reads_settings(identity: Identity) -> bool:
    """Whether it only reads the process's own settings, which is safe though not pure."""
    if identity.package in ("langgraph", "langchain_core"):
        return identity.name in ("get_config", "ensure_config", "get_runtime")
    return identity.name in _READS_SETTINGS.get(identity.package, ())


def runs_graph(identity: Identity) -> bool:
    return identity.name in ("invoke", "ainvoke") and identity.module.startswith("langgraph.pregel")


def changes_first_argument(identity: Identity) -> bool:
    if identity.owner:
        return identity.name in MUTATORS
    return identity.name.strip("_") in _CHANGE_FIRST_ARGUMENT


def is_console(value: Any) -> bool:
    return any(value is stream for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__))


def is_output(identity: Identity, first: Any) -> bool:
    """Whether a call only prints or logs."""
    match identity.package, identity.name:
        case ("builtins" | "rich", "print") | ("pprint", "pprint" | "pp") | ("warnings", "warn"):
            return True
        case ("traceback", "print_exc") | ("langchain_core", "pretty_print") | ("click", "echo" | "secho"):
            return True
        case "logging" | "loguru" | "structlog" | "rich", name:
            return name in LOG_METHODS
        case _, "write" | "flush":
            return first is not None and is_console(first)
    return False


def writes_outside(identity: Identity, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    """Whether a call is certain to write to a file, a database or another process, or to use the network."""
    name = identity.name
    if name == "open" and identity.package in ("io", "builtins", "pathlib", "codecs", "gzip"):
        mode = args[1] if len(args) > 1 else kwargs.get("mode")
        return type(mode) is str and any(letter in mode for letter in "wax+")
    if name in ("write", "writelines") and identity.package == "io":
        return not inert.is_a(args[0], (io.StringIO, io.BytesIO))
    if name.startswith("execute") and identity.package in ("sqlite3", "psycopg", "psycopg2"):
        return len(args) > 1 and type(args[1]) is str and args[1].lstrip().lower().startswith(_SQL_CHANGES)
    return name in _WRITES.get(identity.package, ())
