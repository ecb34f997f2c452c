"""Keep secrets, and whatever else the user names, off the screen and out of exports."""

import copy
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, Literal, Self, TypeAlias, TypeVar, get_args

import msgspec

from ..analysis.conversation import Utterance
from ..analysis.run_comparison import Contrast
from ..analysis.state.state_diff import differences, path_key
from ..errors import InputError, InspectorError
from ..model.changes import Change
from ..model.decisions import Alternative, Cause, Check, Operand, Outside
from ..model.derivations import Link
from ..model.memories import StoredItem
from ..model.paths import StatePath, format_path, parse_path
from ..model.previews import CUT, MASK, Cut, Previewed
from ..model.protocol.control import ForkPreview, Progress
from ..model.recording import Recording
from ..model.runs import RunSummary, Write
from ..model.secret_names import is_password_name, is_secret_name, is_suspect_name, names_secret
from ..model.topology import Field
from ..model.trace import PACKED, Call, EnvironmentSecrets, Fingerprint, Launch
from ..model.values import MISSING, Object, Opaque, Typed, Unordered, Value, is_message
from . import environment_secrets
from .exposure import MAX_DEPTH, MESSAGE_FRAME, is_secret_type, leaves, named_part
from .secret_patterns import is_everyday_text, is_placeholder, looks_like_credential, secrets_in

R = TypeVar("R", bound=msgspec.Struct)
Hidden: TypeAlias = Literal["", "suspect", "secret", "redacted"]
"""Why everything below a path is hidden. Of a secret only text is, of a suspect only text that looks like a
credential, and of a redacted value numbers too."""

_RANKS = get_args(Hidden)
_ANY = "\0any"
_MIN_SECRET = 6  # a shorter secret is masked where it is held, but its copies are too like ordinary words
_MIN_CUT = 6
_CACHED_TEXTS = 20_000
_SEARCHED_WHOLE = 150  # steps
_KEY_LIKE = re.compile(r"(?<![\w-])(?=[\w-]*[A-Za-z])(?=[\w-]*\d)[\w-]{6}")  # a word with both letters and digits
# Records refer to one another by these, so they must stay as they are.
_NAMING_FIELDS = frozenset(
    {"id", "parent", "parent_id", "parent_task", "task_id", "launch", "thread", "namespace", "node", "nodes", "router"}
    | {"path", "field", "wrote", "untouched", "inferred", "targets", "target"}
    | {"kind", "evidence", "status", "outcome", "precision", "fault", "operator", "by", "via", "role", "code"}
    | {"severity", "stop", "how", "gap", "calls", "kept"}
)
_PATH_FIELDS = frozenset({"path", "paths", "reads", "also_read", "keeps"})


class Masker:
    """Masks secrets by name and shape, and the `redact` paths, in which `[*]` or `*` stands for any item or key.

    After `learn`, it also removes every copy of those values, wherever it was pasted. It always knows the secrets in
    environment variables: this process's, its workers', and those of each run whose `RunSummary` record it has seen.
    """

    def __init__(self, redact: Iterable[str] = ()) -> None:
        self._patterns = {text: _pattern(text) for text in redact}
        self._matched: set[str] = set()
        self._learnt: set[str] = set()
        self._copies: _Copies | None = None
        self._texts: dict[str, str] = {}
        self._environments: set[EnvironmentSecrets] = set()
        self._fingerprints: set[Fingerprint] = set()
        self._loaded_seen = -1  # how many secrets workers had announced when they were last taken over

    @property
    def unmatched(self) -> list[str]:
        """The `redact` paths at which nothing has been learnt, which may be mistyped."""
        return [text for text in self._patterns if text not in self._matched]

    def learn(self, recording: Recording) -> None:
        """Note every value that a secret or redacted path ever had, on any branch."""
        self._learn_launches(recording)
        for step in recording.timeline.steps:
            before, after = recording.state_before(step).values, recording.state(step).values
            for keys, _, value in differences(before, after):
                self.learn_value(value, keys)
            for write in recording.writes(step):
                self.learn_value(write.value, (write.field,))
            for task in step.tasks:
                if task.send_index is not None:
                    self.learn_value(recording.sent(step, task))
        seen: set[int] = set()
        for attempts in recording.all_attempts().values():
            for attempt in attempts:
                given = (it.input if isinstance(it.input, list) else [it.input] for it in attempt.calls)
                for value in (attempt.dropped, attempt.arguments, *attempt.answers, *chain.from_iterable(given)):
                    if id(value) not in seen:  # prompts share their messages
                        seen.add(id(value))
                        self.learn_value(value)
                for derivation in attempt.provenance.writes if attempt.provenance else ():
                    for part in derivation.ingredients:  # what a secret was made from gives it away
                        if part.outside and part.how == "computed" and self._hidden(parse_path(derivation.path)):
                            self.learn_value(part.outside.value, parse_path(derivation.path))
                for call in (call for call in attempt.calls if call.kind == "store"):
                    for item in (call.input, *(call.output if isinstance(call.output, list) else [call.output])):
                        if isinstance(item, dict):
                            self.learn_value(item.get("value"), _store_path(item))

    def learn_for_screen(self, recording: Recording) -> None:
        """Finding every copy of a secret means reading every state, which would make a long thread slow to open."""
        (self.learn if len(recording.timeline.steps) <= _SEARCHED_WHOLE else self.learn_ends)(recording)

    def learn_ends(self, recording: Recording, *, with_start: bool = True) -> None:
        """A quick `learn`. Most secrets arrive with the input or the config, or are still there where the run stops."""
        self._learn_launches(recording)
        timeline = recording.timeline
        ends = [*timeline.leaves[-1:], *(timeline.branch()[1:2] if with_start else ())]
        for step in ends:  # grows as it goes, to reach the subgraphs in which the run stopped
            self.learn_value(recording.state(step).values)
            for task in step.tasks if step.source == "pending" else ():
                self.learn_value(recording.sent(step, task))
                ends += timeline.inside(task)[-1:]

    def for_row(self, recording: Recording, shown: Value = None) -> Self:
        """A masker for what a list or a survey shows of one thread, cheap enough to make for thousands.

        It reads the thread's middle only if `shown` may quote a key that the state held for a while.
        It is a copy, since a single masker that knew every thread's secrets would search each text for all of them.
        """
        self._learn_environments(recording.run.environments)
        self._learn_announced()
        own = copy.copy(self)
        own._learnt, own._environments, own._texts = set(self._learnt), set(self._environments), {}
        own.learn_value(recording.run.input)
        own.learn_ends(recording, with_start=bool(recording.run.reason))
        if _KEY_LIKE.search(repr(own.value(shown))):
            own.learn_for_screen(recording)
        return self if own._learnt == self._learnt else own

    def learn_value(self, value: Value, path: StatePath = ()) -> None:
        found = []
        for keys, leaf in leaves(value, path, lambda secret: self.learn_value(secret, ("secret",))):
            matched = [text for text, pattern in self._patterns.items() if _covers(pattern, keys)]
            self._matched.update(matched)
            text = leaf.decode(errors="replace") if isinstance(leaf, bytes) else leaf
            if isinstance(text, str):
                found += [text[it.start : it.end] for it in secrets_in(text) if it.end - it.start >= _MIN_SECRET]
                if (matched and text.strip() and text != MASK) or _has_secret_copies(keys, text):
                    found.append(str(text))
            elif matched and (number := _long_number(text)):
                found.append(number)
        self._learn_texts(found)

    def _learn_launches(self, recording: Recording) -> None:
        self._learn_environments(recording.run.environments)
        for launch in recording.launches:
            for value in (launch.input, launch.config, launch.context):
                self.learn_value(value)

    def _learn_announced(self) -> None:
        if self._loaded_seen != len(environment_secrets.loaded):
            self._loaded_seen = len(environment_secrets.loaded)
            self._learn_texts(environment_secrets.known_here())

    def _learn_environments(self, environments: Iterable[EnvironmentSecrets]) -> None:
        for new in set(environments) - self._environments:
            self._environments.add(new)
            self._fingerprints, self._texts = self._fingerprints | set(new.fingerprints), {}
            self._learn_texts(environment_secrets.in_files(new.files))

    def _learn_texts(self, secrets: Iterable[str]) -> None:
        if new := set(secrets) - self._learnt:
            self._learnt |= new
            self._copies, self._texts = None, {}

    def text(self, text: str) -> str:
        """Any text, such as a traceback or source code, without the secrets in it."""
        self._learn_announced()
        masked = self._texts.get(text)
        if masked is None:
            if self._fingerprints:
                self._learn_texts(environment_secrets.matching(text, self._fingerprints))
            masked = _without_shapes(text)
            if self._learnt:
                self._copies = self._copies or _Copies(self._learnt)
                masked = self._copies.removed_from(masked)
                if len(self._texts) > _CACHED_TEXTS:
                    self._texts = {}
                self._texts[str(text)] = masked
        return text if masked == text else masked

    def value(self, value: Value, path: str | StatePath = ()) -> Value:
        """`value`, held at `path`, with its types kept. Parts with nothing to hide are not copied."""
        keys = parse_path(path) if isinstance(path, str) else path
        return self._value(value, keys, self._hidden(keys), 0)

    def path(self, path: str) -> str:
        """A key below the field may itself be a secret, as in a count of calls by API key."""
        if self.text(path) is path:
            return path
        field, *keys = parse_path(path)
        return format_path((field, *(self.text(key) if isinstance(key, str) else key for key in keys)))

    def record(self, record: R) -> R:
        """The same record, masked by the paths that it names, by shape and by what has been learnt."""
        held = self._held(record)
        changed = {}
        for name in record.__struct_fields__:
            value = getattr(record, name)
            if name in held:
                masked = held[name]
            elif value and name in _PATH_FIELDS and _is_names(value):
                masked = self.path(value) if isinstance(value, str) else tuple(map(self.path, value))
                masked = value if masked == value else masked
            elif value is None or isinstance(value, Cut) or (name in _NAMING_FIELDS and _is_names(value)):
                continue
            else:
                masked = self._value(value, (), "", 0)
            if masked is not value:
                changed[name] = masked
        return msgspec.structs.replace(record, **changed) if changed else record

    def records(self, records: Iterable[R]) -> list[R]:
        return [self.record(record) for record in records]

    def _held(self, record: msgspec.Struct) -> dict[str, Value]:
        """The masked values of a record whose other fields say where in the state they are from."""
        match record:
            case RunSummary():
                self._learn_environments(record.environments)
                return {"environments": (), "path": record.path}  # its path is of nodes
            case Launch():
                self._learn_environments([record.environment])
                return {"environment": EnvironmentSecrets()}
            case Change(path=path):
                return {"before": self.value(record.before, path), "after": self.value(record.after, path)}
            case Utterance(path=path):
                return {"message": self.value(record.message, path), "checkpoint": record.checkpoint}
            case Cause(path=path):
                return {"value": self.value(record.value, path)}
            case Link(path=path, name=name):  # its value was masked by its path before it was cut short
                return {"value": self._value(record.value, (), "" if path else _named_secret(name), 0)}
            case Field(name=name, default=Previewed() as default):
                return {"default": msgspec.structs.replace(default, value=self.value(default.value, (name,)))}
            case Field(name=name, unused_default=Previewed() as default):
                return {"unused_default": msgspec.structs.replace(default, value=self.value(default.value, (name,)))}
            case StoredItem(key=key):
                return {"value": self.value(record.value, (*record.namespace[-1:], key))}
            case Call(kind=kind, shared=shared):
                held = {"input": record.input, "output": record.output} if kind == "store" else {}
                held = {name: self._of_store(part) for name, part in held.items()}
                if not shared.keys().isdisjoint(PACKED):  # they cannot be searched
                    held["shared"] = self.value({name: it for name, it in shared.items() if name not in PACKED})
                return held
            case Write(field=field):
                return {"value": self.value(record.value, (field,))}
            case Operand():
                return {"value": self._value(record.value, parse_path(record.path or ""), self._of_operand(record), 0)}
            case Outside(source=source):
                return {"value": self._value(record.value, (), _named_secret(source), 0)}
            case Contrast(path=path):
                return {"left": self.value(record.left, path), "right": self.value(record.right, path)}
            case ForkPreview(before=before, after=after):
                for path, value in after.items():  # the user may have typed a new secret
                    self.learn_value(value, parse_path(path))
                return {"before": self._by_path(before), "after": self._by_path(after)}
            case Progress(streamed=streamed):  # it may end in the first half of a secret
                return {"streamed": self.text(streamed + CUT).removesuffix(CUT)}
            case Alternative(change=change):
                return {"change": self._by_path(change)}
            case Check(left=left, right=Operand() as right, operator="==" | "!="):
                # What a secret is compared with is one too, or gives it away.
                if hidden := max(self._of_operand(left), self._of_operand(right), key=_RANKS.index):
                    return {"left": self._hide(left, hidden), "right": self._hide(right, hidden)}
        return {}

    def _by_path(self, values: dict[str, Value]) -> dict[str, Value]:
        return {self.path(path): self.value(value, path) for path, value in values.items()}

    def _of_store(self, part: Value) -> Value:
        """An item's key names its value, as a field's name does: ("users", "ada"), "api_key" holds a secret."""
        if isinstance(part, list):
            return [self._of_store(item) for item in part]
        if not isinstance(part, dict):
            return self.value(part)
        return {name: self.value(it, _store_path(part) if name == "value" else ()) for name, it in part.items()}

    def _of_operand(self, operand: Operand) -> Hidden:
        reasons = [self._hidden(parse_path(path)) for path in (*operand.paths, operand.path or "")]
        reasons.append("" if operand.paths or operand.constant else _named_secret(operand.source))
        return max(reasons, key=_RANKS.index)

    def _hide(self, operand: Operand, hidden: Hidden) -> Operand:
        value = self._value(operand.value, (), hidden, 0)
        source = MASK if operand.constant and value is not operand.value else self.text(operand.source)
        return msgspec.structs.replace(self.record(operand), value=value, source=source)

    def _hidden(self, keys: StatePath) -> Hidden:
        if any(_covers(pattern, keys) for pattern in self._patterns.values()):
            return "redacted"
        return _named(keys)

    def _value(self, value: Value, keys: StatePath, hidden: Hidden, depth: int) -> Value:
        if isinstance(value, str):
            is_hidden = looks_like_credential(value) if hidden == "suspect" else hidden
            masked = MASK if value and (is_hidden or is_secret_type(value)) else self.text(value)
            return Typed(masked, value.kind) if masked is not value and isinstance(value, Typed) else masked
        if value is None or value is MISSING or isinstance(value, Opaque):
            return value
        if depth > MAX_DEPTH:
            return CUT
        if isinstance(value, dict):
            return self._mapping(value, keys, hidden, depth + 1)
        if isinstance(value, list | tuple):
            part = named_part(value)
            items = [self._child(item, keys, at, hidden, depth + 1, at == part) for at, item in enumerate(value)]
            if all(new is old for new, old in zip(items, value, strict=True)):
                return value
            return Unordered(items) if isinstance(value, Unordered) else tuple(items) if type(value) is tuple else items
        if isinstance(value, msgspec.Struct):
            return self.record(value)
        if isinstance(value, bytes | bytearray):
            text = bytes(value).decode("latin-1")
            return MASK.encode() if hidden in ("secret", "redacted") or self.text(text) is not text else value
        return MASK if hidden == "redacted" or (self._learnt and _long_number(value) in self._learnt) else value

    def _mapping(self, value: dict[Any, Value], keys: StatePath, hidden: Hidden, depth: int) -> Value:
        frame = MESSAGE_FRAME if is_message(value) else ()
        items, changed, part = {}, False, named_part(value)
        for key, item in value.items():
            masked = item if key in frame else self._child(item, keys, key, hidden, depth, bool(part) and key == part)
            name = self.text(key) if isinstance(key, str) and not isinstance(value, Object) else key
            while name is not key and name in items:
                name += "•"
            items[name] = masked
            changed = changed or masked is not item or name is not key
        if not changed:
            return value
        return Object(value.kind, items, value.module) if isinstance(value, Object) else items

    def _child(self, item: Value, keys: StatePath, key: Any, hidden: Hidden, depth: int, is_secret: bool) -> Value:
        if self._patterns:
            keys = (*keys, path_key(key))
            hidden = max(self._hidden(keys), hidden, key=_RANKS.index)
        if not hidden and not item:
            return item
        if hidden in ("", "suspect"):
            hidden = "secret" if is_secret else _named_key(key) or hidden
        return self._value(item, keys, hidden, depth)


class Unmasked(Masker):
    """Hides nothing, for when the user asks to see secrets."""

    def for_row(self, recording: Recording, shown: Value = None) -> Self:
        return self

    def text(self, text: str) -> str:
        return text

    def value(self, value: Value, path: str | StatePath = ()) -> Value:
        return value

    def record(self, record: R) -> R:
        return record


def masker_for(show_secrets: bool) -> Masker:
    return Unmasked() if show_secrets else Masker()


@contextmanager
def masking_errors(mask_text: Callable[[str], str]) -> Iterator[None]:
    """An error from the user's code may quote the state, and its detail holds what that code printed."""
    try:
        yield
    except InspectorError as error:
        error.cause, error.next_step, error.detail = map(mask_text, (error.cause, error.next_step, error.detail))
        error.args = (error.cause,)
        raise


def _store_path(item: dict[str, Value]) -> StatePath:
    namespace = item.get("namespace")
    return (*map(str, namespace[-1:] if isinstance(namespace, list) else ()), str(item.get("key", "")))


def _spellings(text: str) -> set[str]:
    in_both_quotes = repr(f'"{text}')[2:-1]
    return {text, repr(text)[1:-1], in_both_quotes, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}


class _Copies:
    """Finds learnt values in a text: as they are, escaped as in JSON or a repr, or cut short by a preview."""

    def __init__(self, values: Iterable[str]) -> None:
        # A stored error is the repr of a message that may itself hold a repr, so escapes come in two rounds.
        forms = {twice for value in values for once in _spellings(value) for twice in _spellings(once)}
        self._long = sorted((form for form in forms if len(form) >= _MIN_SECRET), key=len, reverse=True)
        short = "|".join(map(re.escape, sorted(forms.difference(self._long), key=len, reverse=True)))
        self._short = re.compile(rf"(?<![A-Za-z0-9])(?:{short})(?![A-Za-z0-9])") if short else None

    def removed_from(self, text: str) -> str:
        for form in self._long:
            if form in text:
                text = text.replace(form, MASK)
        if CUT in text:
            *cut, rest = text.split(CUT)
            text = CUT.join([*map(self._without_last_prefix, cut), rest])
        return self._short.sub(MASK, text) if self._short else text

    def _without_last_prefix(self, text: str) -> str:
        for form in self._long:
            at = text.find(form[:_MIN_CUT], max(len(text) - len(form), 0))
            while at >= 0 and not form.startswith(text[at:]):
                at = text.find(form[:_MIN_CUT], at + 1)
            if at >= 0:
                text = text[:at] + MASK
        return text


_DEFAULT = Masker()


def mask(value: Value, path: str | StatePath = ()) -> Value:
    """`value` without the secrets that its names and shapes give away."""
    return _DEFAULT.value(value, path)


def _pattern(text: str) -> StatePath:
    """A negative index covers every item, since each may have been the last at some step."""
    keys = parse_path(text.strip().replace("[*]", "[-1]"))
    if not keys:
        raise InputError("The path to redact is empty.", "Name a field, such as customer.email or messages[*].content.")
    return tuple(_ANY if key == "*" or (isinstance(key, int) and key < 0) else key for key in keys)


def _covers(pattern: StatePath, keys: StatePath) -> bool:
    return len(keys) >= len(pattern) and all(
        wanted in (key, _ANY) or (isinstance(wanted, int) and isinstance(key, int) and key < 0)
        for wanted, key in zip(pattern, keys, strict=False)
    )


def _without_shapes(text: str) -> str:
    parts, at = [], 0
    for match in sorted(secrets_in(text), key=lambda match: match.start):
        if match.start >= at:
            parts += [text[at : match.start], MASK]
        at = max(at, match.end)
    return "".join([*parts, text[at:]]) if parts else text


def _named(keys: StatePath) -> Hidden:
    return max(map(_named_key, keys), key=_RANKS.index, default="")


def _named_key(key: Any) -> Hidden:
    if not isinstance(key, str):
        return ""
    return "secret" if is_secret_name(key) else "suspect" if is_suspect_name(key) else ""


def _has_secret_copies(keys: StatePath, text: str) -> bool:
    """Whether `text`, held at `keys`, is to be masked wherever else it appears."""
    hidden = "secret" if is_secret_type(text) else _named(keys)
    if not hidden or len(text) < _MIN_SECRET or is_placeholder(text):
        return False
    if hidden == "suspect":
        return looks_like_credential(text)
    is_password = is_secret_type(text) or any(isinstance(key, str) and is_password_name(key) for key in keys)
    return is_password or not is_everyday_text(text)


def _named_secret(source: str) -> Hidden:
    return "secret" if names_secret(source) else ""


def _is_names(value: Value) -> bool:
    return isinstance(value, str) or (isinstance(value, tuple) and all(isinstance(item, str) for item in value))


def _long_number(value: Value) -> str | None:
    """As it is printed. The copies of a short number cannot be told from any other short number."""
    return text if type(value) in (int, float) and abs(value) < 1e100 and len(text := repr(value)) >= 4 else None
