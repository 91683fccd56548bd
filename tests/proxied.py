"""One plain agent loop for each API, on the vendors' own clients. None of them knows of Trodden."""

import json
from contextlib import AsyncExitStack, contextmanager

import anthropic
import openai

from gateways import Gateway, ListBackend, change, configured, on_a_loop
from providers import KEY
from trodden.policy import Policy
from trodden_services.fleet.settings import GatewaySettings, ServingSettings, Settings
from trodden_services.gateway.server import listening

NO_HOLDOUT = Policy(holdout=0)


def schemas(tools, key):
    return [{"name": name, key: {"type": "object"}} for name in tools]


def chat_agent(url, request, tools, call, stream=False, model="scripted", **settings):
    messages = [{"role": "user", "content": request}]
    offered = [{"type": "function", "function": tool} for tool in schemas(tools, "parameters")]
    with openai.OpenAI(base_url=f"{url}/v1", api_key=KEY, max_retries=0) as client:
        while True:
            given = {"model": model, "messages": messages, "tools": offered, **settings}
            if stream:
                with client.chat.completions.stream(**given) as events:
                    message = events.get_final_completion().choices[0].message
            else:
                message = client.chat.completions.create(**given).choices[0].message
            if not message.tool_calls:
                return message.content
            messages.append(message.model_dump(exclude_none=True))
            for each in message.tool_calls:
                result = call(each.function.name, json.loads(each.function.arguments))
                messages.append({"role": "tool", "tool_call_id": each.id, "content": json.dumps(result)})


def responses_agent(url, request, tools, call, stream=False, model="scripted", store=False, **settings):
    """When responses are stored, it sends only what is new."""
    items = [{"role": "user", "content": request}]
    offered = [{"type": "function", **tool} for tool in schemas(tools, "parameters")]
    with openai.OpenAI(base_url=f"{url}/v1", api_key=KEY, max_retries=0) as client:
        while True:
            given = {"model": model, "input": items, "tools": offered, "store": store, **settings}
            if stream:
                with client.responses.stream(**given) as events:
                    response = events.get_final_response()
            else:
                response = client.responses.create(**given)
            if not (calls := [item for item in response.output if item.type == "function_call"]):
                return response.output_text
            items = [] if store else [*items, *response.output]
            settings |= {"previous_response_id": response.id} if store else {}
            for each in calls:
                result = json.dumps(call(each.name, json.loads(each.arguments)))
                items.append({"type": "function_call_output", "call_id": each.call_id, "output": result})


def messages_agent(url, request, tools, call, stream=False, model="scripted", **settings):
    messages, offered = [{"role": "user", "content": request}], schemas(tools, "input_schema")
    with anthropic.Anthropic(base_url=url, api_key=KEY, max_retries=0) as client:
        while True:
            given = {"model": model, "max_tokens": 2048, "messages": messages, "tools": offered, **settings}
            if stream:
                with client.messages.stream(**given) as events:
                    message = events.get_final_message()
            else:
                message = client.messages.create(**given)
            if message.stop_reason != "tool_use":
                return message.content[-1].text
            results = [
                {"type": "tool_result", "tool_use_id": b.id, "content": json.dumps(call(b.name, b.input))}
                for b in message.content
                if b.type == "tool_use"
            ]
            messages += [
                {"role": "assistant", "content": message.content},
                {"role": "user", "content": results},
            ]


AGENTS = chat_agent, responses_agent, messages_agent


@contextmanager
def proxy(upstream, *procedures, serving=None, **settings):
    """A gateway at which these procedures are active, writers too."""
    backend, own = ListBackend(), GatewaySettings(port=0, upstream=upstream, **settings)
    whole, stack = (
        Settings(gateway=own, agents={"*": serving or ServingSettings(mode="all")}),
        AsyncExitStack(),
    )
    with on_a_loop() as run:
        port = run(stack.enter_async_context(listening(whole, backend)))
        try:
            running = Gateway(run, backend, port, own)
            for each in procedures:
                running.hear(configured(each.agent, NO_HOLDOUT), change(each, policy=NO_HOLDOUT))
            yield running
        finally:
            run(stack.aclose())
