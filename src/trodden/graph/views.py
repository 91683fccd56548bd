"""A graph for people: in lines, against another, and as a Mermaid diagram."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import asdict

from trodden.graph.model import Edge, Graph, Node

_MEASURED = ("experience", "cues", "probability")
_SHAPES = {"action": '["{}"]', "reasoning": '{{"{}"}}', "state": '(["{}"])', "procedure": '[["{}"]]'}
_ARROWS = {"sequential": "-->", "conditional": "-->", "parallel": "<-->", "provides_input": "-.->"}


def outline(graph: Graph) -> Iterator[str]:
    for name, node in graph.nodes.items():
        needs = f", after {', '.join(node.requires)}" if node.requires else ""
        yield printable(f"{name} ({node.kind}{needs})  {node.description}".rstrip())
        for edge in sorted((e for e in graph.edges if e.source == name), key=lambda e: -e.probability):
            line = f"  {edge.probability:4.0%} {edge.target} ({_label(edge)})"
            yield printable("  ".join(filter(None, (line, edge.guidance, edge.pitfalls))))


def diff(old: Graph, new: Graph) -> Iterator[str]:
    """What is counted from experience changes with every trace, so it is named without its values."""
    before, after = _parts(old), _parts(new)
    for name in before | after:
        if name not in before or name not in after:
            yield printable(f"{'+' if name in after else '-'} {name}")
        elif before[name] != after[name]:
            was, now = asdict(before[name]), asdict(after[name])
            changes = (
                field if field in _MEASURED else f"{field} {was[field]!r} -> {now[field]!r}"
                for field in now
                if was.get(field) != now[field]
            )
            yield printable(f"~ {name}: {'; '.join(changes)}")


def mermaid(graph: Graph) -> Iterator[str]:
    ids = {name: f"n{index}" for index, name in enumerate(graph.nodes)}
    yield "flowchart TD"
    for name, node in graph.nodes.items():
        text = (node.description or name) if node.kind == "procedure" else name
        yield f"  {ids[name]}{_SHAPES[node.kind].format(_escaped(text))}"
    for edge in graph.edges:
        label = _escaped(f"{edge.probability:.0%} {_label(edge)}")
        yield f'  {ids[edge.source]} {_ARROWS[edge.relation]}|"{label}"| {ids[edge.target]}'


def _parts(graph: Graph) -> dict[str, Node | Edge]:
    parts: dict[str, Node | Edge] = {f"node {name}": node for name, node in graph.nodes.items()}
    seen = Counter[str]()
    for edge in graph.edges:
        seen[name := f"edge {edge.source} -> {edge.target} ({_label(edge)})"] += 1
        parts[name if seen[name] == 1 else f"{name} no. {seen[name]}"] = edge
    return parts


def _label(edge: Edge) -> str:
    return edge.relation + (f" if {' and '.join(edge.condition)}" if edge.condition else "")


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _escaped(text: str) -> str:
    """Quotes alone would let HTML, Markdown and directives through. Mermaid reads `#N;` as a character."""
    return "".join(each if each.isalnum() or each == " " else f"#{ord(each)};" for each in text)
