"""Writes api.md from the docstrings of the public names. `make docs` runs it, and a test checks that it is current."""

import inspect
import re
import textwrap
from functools import cached_property
from pathlib import Path

import esvbench

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """# API reference

This page lists every public name of `esvbench`. It is generated from the docstrings by `make docs`, so `help()`
shows the same text, and also the types. The [glossary](glossary.md) explains the terms."""
TOPICS = {
    "Explaining a model": [
        "Explainer",
        "explain",
        "explain_many",
        "linear_lime",
        "linear_lime_many",
        "minimal_patterns",
        "minimal_patterns_many",
    ],
    "Whole data sets": ["explain_loss", "explain_shift", "correlated_groups"],
    "Games and tables": ["solve", "shapley_values", "group_values", "extended_shapley_values", "interaction_values"],
    "The result for one row": ["Result", "Explanation", "LimeExplanation", "PatternExplanation"],
    "The results for many rows": ["Results", "ShapleyResults", "LimeResults", "PatternResults", "Compared"],
    "Files and errors": ["load", "EsvbenchError", "InputError", "ModelError", "TooLargeError", "WorkerError"],
}
LINE_LENGTH = 110


def page() -> str:
    contents = [f"- {topic}: {', '.join(map(link, names))}" for topic, names in TOPICS.items()]
    pieces = [INTRODUCTION, "\n".join(contents)]
    first_owners = {}  # Of the methods that several classes share, so that a long text stands only once.
    for topic, names in TOPICS.items():
        pieces += [f"## {topic}", *(entry(name, first_owners) for name in names)]
    return "\n\n".join([*pieces, "`esvbench.__version__` is the installed version, as text."]) + "\n"


def link(name: str) -> str:
    return f"[`{name}`](#{name.lower()})"


def entry(name: str, first_owners: dict[object, str]) -> str:
    public = getattr(esvbench, name)
    pieces = [f"### `{name}`"]
    if inspect.isfunction(public) or public is esvbench.Explainer:
        call = textwrap.fill(f"esvbench.{name}{parameters(public)}", LINE_LENGTH, subsequent_indent="    ")
        pieces.append(f"```text\n{call}\n```")
    pieces.append(as_markdown(inspect.getdoc(public)))
    if inspect.isclass(public):
        pieces += class_members(public, first_owners)
    return "\n\n".join(pieces)


def class_members(public: type, first_owners: dict[object, str]) -> list[str]:
    """What a class inherits from another public one is listed only there."""
    parents = [base for base in public.__mro__[1:] if base.__name__ in esvbench.__all__]
    pieces = [f"It extends {link(parent.__name__)}." for parent in parents]
    members = {}
    for base in reversed(public.__mro__):
        if base.__module__.startswith("esvbench") and not any(issubclass(parent, base) for parent in parents):
            members |= {name: member for name, member in vars(base).items() if not name.startswith("_")}
    for name, member in members.items():
        if isinstance(member, property | cached_property) or inspect.isfunction(member):
            call = name + (parameters(member) if inspect.isfunction(member) else "")
            text = as_markdown(inspect.getdoc(getattr(public, name)))
            first_owner = first_owners.setdefault(member, public.__name__) if "\n" in text else public.__name__
            if first_owner != public.__name__:
                text = f"This is the same as in {link(first_owner)}."
            pieces.append(f"- **`{call}`**: {textwrap.indent(text, '  ').lstrip()}")
    return pieces


def parameters(function: object) -> str:
    """The signature without its types, which would hide the names and defaults."""
    signature = inspect.signature(function)
    plain = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    return str(inspect.Signature(plain))


def as_markdown(docstring: str) -> str:
    """Turns the sections of a docstring in Google's style into lists and code."""
    return "\n\n".join(map(paragraph_as_markdown, docstring.split("\n\n")))


def paragraph_as_markdown(paragraph: str) -> str:
    heading, _, indented = paragraph.partition("\n")
    body = textwrap.dedent(indented)
    match heading:
        case "Example:":
            return f"```pycon\n{body}\n```"
        case "Args:" | "Attributes:":
            items = re.sub(r"^(\w[\w, ]*):", r"- `\1`:", body, flags=re.MULTILINE)
            return re.sub(r"^ +", "  ", items, flags=re.MULTILINE)
        case "Returns:":
            return f"*Returns:* {body}"
    return paragraph


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
