"""The demo's scripted agent as a pydantic-ai model and as a LangChain one, and the library's tools."""

import json

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk, convert_to_messages, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from trodden_cli.demo.agent import calling, take_turn


def tools_of(library):
    def find_member(email: str):
        """The member who has this email address."""
        return library.call("find_member", {"email": email})

    def list_loans(member_id: str):
        """The ids of a member's loans."""
        return library.call("list_loans", {"member_id": member_id})

    def get_loan(loan_id: str):
        """One loan."""
        return library.call("get_loan", {"loan_id": loan_id})

    def renew_loan(loan_id: str, days: int):
        """Put off a loan's due date."""
        return library.call("renew_loan", {"loan_id": loan_id, "days": days})

    return [find_member, list_loans, get_loan, renew_loan]


def _in_chat_form(part):
    if part.part_kind == "tool-call":
        return calling([(part.tool_call_id, part.tool_name, part.args_as_dict())])
    if part.part_kind == "tool-return":
        return {"role": "tool", "tool_call_id": part.tool_call_id, "content": part.model_response_str()}
    return {"role": "user" if part.part_kind == "user-prompt" else "assistant", "content": part.content}


def pydantic_model(asked, **options):
    """`asked` gains the chat messages of each request."""

    def answer(messages, info):
        asked.append([_in_chat_form(part) for message in messages for part in message.parts])
        turn = take_turn(asked[-1])
        calls = [
            ToolCallPart(call["function"]["name"], call["function"]["arguments"], call["id"])
            for call in turn.get("tool_calls", ())
        ]
        if not calls and info.output_tools:
            calls = [ToolCallPart(info.output_tools[0].name, {"response": [turn["content"]]})]
        return ModelResponse(calls or [TextPart(turn["content"])])

    async def stream(messages, info):
        [part] = answer(messages, info).parts
        if isinstance(part, ToolCallPart):
            yield {0: DeltaToolCall(part.tool_name, part.args, tool_call_id=part.tool_call_id)}
        else:
            for letter in part.content:
                yield letter

    return FunctionModel(answer, stream_function=stream, model_name="scripted", **options)


class ChatModel(BaseChatModel):
    asked: object
    thinking: dict | None = None

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **kwargs)

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        self.asked.append(convert_to_openai_messages(messages))
        [message] = convert_to_messages([take_turn(self.asked[-1])])
        message.response_metadata = {"model_name": "scripted"}
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        message = self._generate(messages).generations[0].message
        for call in message.tool_calls:
            piece = {"id": call["id"], "name": call["name"], "args": json.dumps(call["args"]), "index": 0}
            yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=[piece]))
        for letter in message.content:
            yield ChatGenerationChunk(message=AIMessageChunk(letter))
