"""Finds the slips in a policy's rules and scopes that would otherwise switch them off, or never be met."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches

from trodden.catalogue import Catalogue
from trodden.errors import TroddenError
from trodden.policy import Policy, Rule
from trodden.rules import VARIABLES, compiled

_TYPES = ("bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint")
_FUNCTIONS = (
    *("size", "contains", "startsWith", "endsWith", "matches"),
    *("bytes", "double", "duration", "dyn", "int", "string", "timestamp", "type", "uint"),
    *("getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear"),
    *("getHours", "getMinutes", "getSeconds", "getMilliseconds"),
)
# The library gives no syntax tree, and counts the variable of a macro among the free ones.
_BOUND = re.compile(r"\.\s*(?:all|exists|exists_one|existsOne|filter|map)\s*\(\s*(\w+)\s*,")
_TEXT_OR_COMMENT = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|//.*"""


def check_rules(policy: Policy) -> None:
    """What can be told without a catalogue."""
    names = [rule.name for rule in policy.rules]
    for rule in policy.rules:
        if names.count(rule.name) > 1:
            raise TroddenError(f'two rules are called "{rule.name}"; give each a name of its own')
        place = f'rule "{rule.name}"'
        try:
            program = compiled(rule.require)
        except ValueError as error:
            detail = str(error).partition("ERROR: <input>:")[2] or error
            raise TroddenError(f"{place} is not valid CEL: {detail}") from None
        free = set(program.variables()).difference(_BOUND.findall(rule.require), _TYPES)
        _need(free, VARIABLES, place, "a variable")
        called = [name for name in program.functions() if name[0].isalpha()]
        _need(called, _FUNCTIONS, place, "a function")


def check_against(policy: Policy, catalogue: Catalogue) -> None:
    """All that can be told before the policy is put in force for these tools."""
    check_rules(policy)
    tools, a_tool = catalogue.tools, "a tool in the catalogue"
    _need(policy.scopes, tools, f"policy {policy.name}, scopes", a_tool)
    _need(policy.never_ahead, tools, f"policy {policy.name}, never_ahead", a_tool)
    for rule in policy.rules:
        place = f'policy {policy.name}, rule "{rule.name}"'
        _need([*rule.tools, *_members(rule, "results")], tools, place, a_tool)
        declared = [tools[name].schema.get("properties") for name in rule.tools]
        if all(isinstance(properties, dict) and properties for properties in declared):
            arguments = {name for properties in declared for name in properties or ()}
            _need(_members(rule, "args"), arguments, place, f"an argument of {' or '.join(rule.tools)}")


def _members(rule: Rule, variable: str) -> list[str]:
    """The keys that the rule spells out, as `variable.key` or `variable["key"]`."""
    member = rf"""(?<![\w.]){variable}\s*(?:\.\s*(\w+)\b(?!\s*\()|\[\s*["']([^"'\\]*)["']\s*\])"""
    found = re.findall(f"{_TEXT_OR_COMMENT}|{member}", rule.require)
    return [dotted or indexed for dotted, indexed in found if dotted or indexed]


def _need(names: Iterable[str], known: Collection[str], place: str, what: str) -> None:
    for name in sorted(set(names).difference(known)):
        if close := get_close_matches(name, known, 1):
            way_out = f"did you mean `{close[0]}`?"
        else:
            way_out = f"there are {', '.join(sorted(known))}" if known else "it is empty, so give --tools"
        raise TroddenError(f"{place}: `{name}` is not {what}; {way_out}")
