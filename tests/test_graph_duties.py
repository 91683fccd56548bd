"""What must wait for a step that the user's words call for, on scripted episodes of a bakery."""

from msgspec.structs import replace

from graphs import talk
from trodden.catalogue import Catalogue, Tool
from trodden.events import Terms
from trodden.evidence import Case
from trodden.graph.advice import Adviser
from trodden.graph.files import graph_in, text_of
from trodden.graph.model import START, Edge, Graph, Node
from trodden.readers.chat import trace_of, transcript_of
from trodden_services.proposer.graphs.fitting import fit_graph
from trodden_services.proposer.profile import Profile

PLAIN, SWEET = "one plain bun please", "one sweet bun please"


def messages(request, *tools):
    return talk(request, *((tool, {}, "done") for tool in tools))


def next_tools(graph, *conversation):
    return Adviser(graph).guide(transcript_of(messages(*conversation))).next_tools


def test_what_failures_did_too_early_is_held_back_until_the_step_that_was_asked_for():
    kinds = [(True, PLAIN, "bake", "wrap")] * 30 + [(True, SWEET, "bake", "glaze", "wrap")] * 6
    kinds += [(False, SWEET, "bake", "wrap")] * 6
    cases = [
        Case(replace(trace_of({"messages": messages(*rest)}), id=f"t{n}", task=f"t{n}", success=success))
        for n, (success, *rest) in enumerate(kinds)
    ]
    catalogue = Catalogue({name: Tool(name) for name in ("bake", "glaze", "wrap")})
    graph = graph_in(text_of(fit_graph(Profile(cases, Terms(catalogue)))))

    assert graph.nodes["wrap"].cues["asked:sweet & not called:glaze"] < -3
    assert next_tools(graph, SWEET, "bake")[-1] == "wrap"
    assert next_tools(graph, SWEET, "bake", "glaze")[0] == "wrap"
    assert next_tools(graph, PLAIN, "bake")[0] == "wrap"


def test_long_shots_past_the_first_three_are_not_advised():
    graph = Graph({START: Node("state"), **dict.fromkeys("abcde", Node())}, (Edge(START, "e", weight=6),))

    assert next_tools(graph, PLAIN) == ["e", "a", "b"]
    assert len(next_tools(graph, PLAIN, "e")) == 5
