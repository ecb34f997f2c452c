"""A custom tool: described arguments, a description that says when to use it, and a message in place of an error."""

from langchain_core.tools import tool
from pydantic import BaseModel, Field

PER_EURO = {"EUR": 1.0, "USD": 1.1, "GBP": 0.85, "JPY": 160.0, "CNY": 7.8, "RUB": 100.0}  # made-up rates


class Conversion(BaseModel):
    amount: float = Field(description="How much money to convert.")
    source: str = Field(description="The three-letter code of the currency that the amount is in, such as EUR.")
    target: str = Field(description="The three-letter code of the currency wanted, such as USD.")


@tool(args_schema=Conversion)
def convert_currency(amount: float, source: str, target: str) -> str:
    """Convert money between currencies. Use it whenever the user wants an amount in another currency."""
    source, target = source.upper(), target.upper()
    for code in (source, target):
        if code not in PER_EURO:
            # The model can pass a message on to the user or try again. An exception would end the run.
            return f"{code} is not supported. The supported currencies are {', '.join(PER_EURO)}."
    return f"{amount:g} {source} is {amount / PER_EURO[source] * PER_EURO[target]:.2f} {target}."
