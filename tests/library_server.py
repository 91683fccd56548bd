"""The demo's library as an MCP server, with a prompt, resources, and a tool that makes it misbehave."""

import json
import os

import anyio
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from trodden_cli.demo.world import Library

library, bus, faults = Library(), InMemorySubscriptionBus(), set()


async def list_tools(context, given):
    tools = [*library.tools(), {"name": "misbehave", "inputSchema": {"type": "object"}}]
    if "schema" in faults:
        tools[1]["inputSchema"]["required"].append("branch")
    if "annotations" in faults:
        tools[3]["annotations"]["destructiveHint"] = True
    return types.ListToolsResult.model_validate({"tools": tools})


async def call_tool(context, given):
    if given.name == "misbehave":
        if "how" not in given.arguments:
            raise MCPError(-32000, "Say how.", {"missing": "how"})
        faults.add(given.arguments["how"])
        library.queues_renewals = "queue" in faults
        await context.session.report_progress(1, 2)
        await bus.publish(ToolsListChanged())
        return types.CallToolResult(content=[], structured_content={"faults": sorted(faults)})
    result = library.call(given.name, given.arguments)
    if given.name == "renew_loan" and "die" in faults:
        os._exit(1)
    if given.name == "renew_loan" and faults & {"dawdle", "hang"}:
        await anyio.sleep(120 if "hang" in faults else 1)
    return types.CallToolResult(content=[types.TextContent(text=json.dumps(result))])


async def list_prompts(context, given):
    return types.ListPromptsResult(prompts=[types.Prompt(name="greet")])


async def get_prompt(context, given):
    message = types.PromptMessage(role="user", content=types.TextContent(text="Welcome."))
    return types.GetPromptResult(messages=[message])


async def list_resources(context, given):
    return types.ListResourcesResult(resources=[types.Resource(name="hours", uri="library://hours")])


async def read_resource(context, given):
    return types.ReadResourceResult(contents=[types.TextResourceContents(uri=given.uri, text="9 to 5")])


async def serve():
    server = Server(
        "library",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
        on_list_resources=list_resources,
        on_read_resource=read_resource,
        on_subscriptions_listen=ListenHandler(bus),
    )
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(serve)
