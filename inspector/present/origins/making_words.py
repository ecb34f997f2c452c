"""The second depth of Why: the test or call that set a deciding value, and whether it is left over."""

from collections.abc import Sequence

from ...analysis.routing.clauses import Phrase, Phrases, joined, node_phrase, path_phrase, shown, words
from ...analysis.routing.sentences import describe_checks
from ...model.derivations import Link, Making
from ...model.previews import shortened
from ...model.runs import scope_of
from ..labels import node_in

_CALLS = {
    "model": "the reply of the model ",
    "tool": "the result of the tool ",
    "retriever": "the documents of the retriever ",
    "store": "the store's ",
}
_UNMADE = {"input": "came in the input", "default": "is the schema's default", "edit": "an edit set"}
_NAMED = 3


def making_sentence(making: Making) -> Phrases:
    """Empty where no more is known than who wrote it."""
    last, maker = making.writes[0], making.writes[-1]
    verb, rest = _verb_and_rest(making)
    if maker is not last:
        made = [words(_UNMADE[maker.kind])] if maker.kind in _UNMADE else [_node(maker), words(f" {verb}"), *rest]
        phrases = [_node(last), words(" copied it from "), path_phrase(maker.path), words(", which "), *made]
    else:
        phrases = [_node(maker), words(f" {verb} it"), *rest] if rest else []
    if turn := making.left_from_turn:
        subject = [path_phrase(maker.path), words(" is left")] if maker is not last else [words("Left")]
        left = [*subject, words(f" over from turn {turn}: nothing in this turn has set it")]
        phrases = joined([part for part in ((phrases, left) if maker is not last else (left, phrases)) if part], ". ")
    return [*phrases, words(".")] if phrases else []


def _verb_and_rest(making: Making) -> tuple[str, Phrases]:
    """A verb for what its maker did, and what follows the verb's object."""
    calls = [link for link in making.origins if link.kind in _CALLS or link.kind == "answer"]
    if making.checks:
        going_by = [words(", going by "), *_listed(calls)] if calls else []
        return "set", [words(" because "), *describe_checks(making.checks), *going_by]
    computed = [link for link in making.origins if link.how == "computed"]
    used = computed or making.origins
    if all(link.path == making.writes[-1].path for link in used):
        return "set", []  # that a counter was made from itself goes without saying
    if not computed:
        return "chose", [words(" by "), *_listed(used, making.has_more)]
    is_taken = all(link in calls for link in used) and not making.has_more
    return "took" if is_taken else "made", [words(" from "), *_listed(used, making.has_more)]


def _listed(links: Sequence[Link], has_more: bool = False) -> Phrases:
    names = list({tuple(one.text for one in name): name for name in map(_origin, links)}.values())
    *others, last = [*names[:_NAMED], [words("more")]] if has_more or names[_NAMED:] else names
    return [*joined(others, ", "), words(" and "), *last] if others else last


def _origin(link: Link) -> Phrases:
    if link.kind == "answer":
        return [words("the answer to its interrupt")]
    code = Phrase(text=shortened(" ".join(link.name.split()), 60), role="code")
    if link.kind in _CALLS:
        return [words(_CALLS[link.kind]), code]
    name = code if link.kind == "outside" else path_phrase(link.path)
    if link.is_size:
        return [words("the size of "), name]
    if link.is_unset:
        return [name, words(" (not set)")]
    return [name, words(" ("), shown(link.value), words(")")] if isinstance(link.value, int | float) else [name]


def _node(link: Link) -> Phrase:
    return node_phrase(node_in(scope_of(link.namespace), link.node))
