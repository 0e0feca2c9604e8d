"""The tables in docs/library.md are the public API. A release may add to them, but take nothing."""

import importlib
import inspect
import re

import pytest

from tests.support.paths import DOCS

PAGE = (DOCS / "library.md").read_text()
SECTIONS = dict(re.findall(r"^### (scheduler_core\.\w+)\n([^#]*(?:#\w[^#]*)*)", PAGE, re.M))
NAME = re.compile(r"`(\w+)(?:\((.*?)\))?`")
MEMBER = re.compile(r"`\.(\w+)(?:\((.*?)\))?`")


def entries(package):
    """Each owner (None for the package), name and argument list (None if it is not a call)."""
    for names, meaning in re.findall(r"^\|(.*?)\|(.*)\|$", SECTIONS[package], re.M):
        found = list(NAME.finditer(names))
        if found:
            owner = found[0][1]
        yield from ((None, each[1], each[2]) for each in found)
        yield from ((owner, each[1], each[2]) for each in MEMBER.finditer(meaning))


def check_call(function, arguments):
    real = {
        name: parameter
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self"
    }
    words = arguments.split(", ") if arguments else []
    by_position = words[: words.index("*")] if "*" in words else words
    names = [word.strip("*=") for word in by_position]
    assert list(real)[: len(names)] == names
    assert all(real[name].kind is not inspect.Parameter.KEYWORD_ONLY for name in names)
    assert {word.strip("*=") for word in words if word != "*"} <= real.keys()
    required = {name for name, each in real.items() if each.default is inspect.Parameter.empty}
    assert required == {word.strip("*") for word in words if word[-1] not in "*="}


def has_member(owner, name):
    is_set_in_source = re.search(rf"self\.{name} =|^    {name}:", inspect.getsource(owner), re.M)
    is_field = name in getattr(owner, "__dataclass_fields__", ())
    return hasattr(owner, name) or is_set_in_source or is_field


@pytest.mark.parametrize("part", ["classad", "model", "pools", "operations", "scheduler"])
def test_a_package_exports_just_what_is_documented(part):
    package = importlib.import_module(f"scheduler_core.{part}")
    documented = {name for owner, name, _ in entries(package.__name__) if owner is None}
    assert documented == set(package.__all__)


@pytest.mark.parametrize(
    ("package", "owner", "name", "arguments"),
    [(package, *entry) for package in SECTIONS for entry in entries(package)],
)
def test_what_is_documented_is_there(package, owner, name, arguments):
    holder = importlib.import_module(package)
    if owner:
        holder = getattr(holder, owner)
        assert has_member(holder, name)
    else:
        assert hasattr(holder, name)
    if arguments is not None:
        check_call(getattr(holder, name), arguments)
