"""What the offline model says. Every rule looks only at the messages and tools that it is given."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from sample_graphs.parts.text import coverage, keywords

Tool = dict[str, Any]
"""A function in the OpenAI format: its name, description and parameters."""

FORMAL_TERMS = {
    "money back": "refund",
    "broken": "faulty",
    "quit": "cancel",
    "subscription": "membership",
    "passcode": "password",
    "stuck": "jammed",
    "退钱": "退款",
    "坏": " 故障",
    "сломан": "неисправен",
    "деньги": "оплаты",
}

# The words that make it choose a label when a schema offers that label.
CUES = {
    "high": r"fraud|stole|hacked|injur|crash|lawyer|charged.*twice|被盗|受伤|重复扣|украл|взлом|травм|дважды",
    "billing": r"charge|refund|price|cost|deposit|invoice|card|押金|退款|扣|发票|оплат|спис|стоит|сч[её]т",
    "account": r"password|account|member|sign.in|密码|账户|парол|аккаунт",
    "repair": r"brake|tyre|chain|battery|broken|faulty|crash|刹车|故障|тормоз|слома|неисправ",
}

_INTRODUCTION = re.compile(r"(?:(?:my|the user's) name is|меня зовут|我叫|我的名字是) *(?!什么)(\w+)", re.I)
_NAME_QUESTION = re.compile(r"my name|who am i|меня зовут|我叫什么|我的名字", re.I)
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?)\s*([A-Za-z]{3})(?![A-Za-z])")
_CURRENCY = re.compile(r"(?<![A-Za-z])[A-Z]{3}(?![A-Za-z])|\b(?:usd|eur|gbp|jpy|cny|rub)\b")

_PHRASES = {
    "greet": ("Nice to meet you, {}.", "很高兴认识你，{}。", "Приятно познакомиться, {}."),
    "recall": ("Your name is {}.", "你叫{}。", "Вас зовут {}."),
    "stranger": ("I do not know your name.", "我不知道你的名字。", "Я не знаю, как вас зовут."),
    "noted": ("Noted: {}", "记下了：{}", "Записано: {}"),
    "unknown": ("I cannot tell from what I was given.", "所给的资料里没有答案。", "В этих данных ответа нет."),
}


def respond(messages: Sequence[BaseMessage], tools: Sequence[Tool], must_call: bool) -> AIMessage:
    """Use a tool if one fits; otherwise do what the first word of the system prompt asks, or chat."""
    asked_at = max((at for at, message in enumerate(messages) if isinstance(message, HumanMessage)), default=0)
    request = messages[asked_at].text
    results = [message.text for message in messages[asked_at:] if isinstance(message, ToolMessage)]

    calls = [(tools[0], _fill_in(tools[0], request))] if must_call else list(_plan(tools, request))
    if len(results) < len(calls):
        tool, arguments = calls[len(results)]
        return AIMessage("", tool_calls=[{"name": tool["name"], "args": arguments, "id": f"call_{len(messages)}"}])
    if results:
        return AIMessage(" ".join(results))

    instruction = messages[0].text if isinstance(messages[0], SystemMessage) else ""
    match instruction.partition(" ")[0].lower():
        case "rewrite":
            return AIMessage(_rewrite(instruction, request))
        case "answer":
            return AIMessage(_quote(instruction, request))
        case "summarise":
            return AIMessage(_summarise(request))
        case _:
            return AIMessage(_chat(messages, request))


def _plan(tools: Sequence[Tool], request: str) -> Iterator[tuple[Tool, dict[str, Any]]]:
    """One conversion for each currency asked for, or else one search."""
    converter, search = _taking("amount", tools), _taking("query", tools)
    amount = _AMOUNT.search(request)
    targets = _CURRENCY.findall(request, amount.end()) if amount else []
    if converter and amount and targets:
        for target in dict.fromkeys(targets):
            yield converter, {"amount": float(amount[1]), "source": amount[2].upper(), "target": target.upper()}
    elif search and not _INTRODUCTION.search(request):
        yield search, {"query": search_terms(request)}


def _taking(parameter: str, tools: Sequence[Tool]) -> Tool | None:
    return next((tool for tool in tools if parameter in tool["parameters"].get("properties", {})), None)


def _fill_in(tool: Tool, request: str) -> dict[str, Any]:
    """For each choice, the first label with a cue in the request, or else the last. Other fields get the request."""
    arguments = {}
    for name, schema in tool["parameters"].get("properties", {}).items():
        labels = schema.get("enum", [request])
        cued = (label for label in labels if label in CUES and re.search(CUES[label], request, re.I))
        arguments[name] = next(cued, labels[-1])
    return arguments


def _rewrite(instruction: str, request: str) -> str:
    """The request's keywords, in the help centre's own terms once the instruction asks for other words."""
    return search_terms(request) if "other words" in instruction else " ".join(keywords(request))


def search_terms(request: str) -> str:
    query = " ".join(keywords(request))
    for everyday, formal in FORMAL_TERMS.items():
        query = query.replace(everyday, formal)
    return " ".join(query.split())


def _quote(instruction: str, request: str) -> str:
    """The line below the instruction that best covers the request."""
    query = search_terms(request)
    best = max(instruction.splitlines()[1:], key=lambda line: coverage(query, line), default="")
    return best if coverage(query, best) else _say("unknown", request)


def _summarise(transcript: str) -> str:
    """The user's name, if it came up, and the keywords of what else they said."""
    said = " ".join(re.findall(r"^(?:Human|System): (.*)", transcript, re.M))
    name = _name_in(said)
    topics = [word for word in keywords(_NAME_QUESTION.sub("", _INTRODUCTION.sub("", said))) if word != "topics"]
    return (f"The user's name is {name}. " if name else "") + f"Topics: {', '.join(topics[-12:])}."


def _chat(messages: Sequence[BaseMessage], request: str) -> str:
    if introduction := _INTRODUCTION.search(request):
        return _say("greet", request, introduction[1])
    if _NAME_QUESTION.search(request):
        name = _name_in("\n".join(message.text for message in messages))
        return _say("recall", request, name) if name else _say("stranger", request)
    return _say("noted", request, request)


def is_about_name(request: str) -> bool:
    return bool(_INTRODUCTION.search(request) or _NAME_QUESTION.search(request))


def _name_in(text: str) -> str:
    names = _INTRODUCTION.findall(text)
    return names[-1] if names else ""


def _say(phrase: str, request: str, *values: str) -> str:
    """A phrase in the language of the request."""
    english, chinese, russian = _PHRASES[phrase]
    template = chinese if re.search("[一-鿿]", request) else russian if re.search("[а-яА-Я]", request) else english
    return template.format(*values)
