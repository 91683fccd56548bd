"""One episode, written in each format. A turn is a list of (id, name, arguments, result text, failed)."""

import json

ASKED, ANSWER, RULES = "Renew loan LN-1, please.", "It is renewed.", "Be brief."


def chat(turns):
    messages = [{"role": "system", "content": RULES}, {"role": "user", "content": ASKED}]
    for turn in turns:
        calls = [{"id": i, "function": {"name": n, "arguments": json.dumps(a)}} for i, n, a, _, _ in turn]
        messages.append({"role": "assistant", "content": None, "tool_calls": calls})
        messages += [
            {"role": "tool", "tool_call_id": i, "content": r, "is_error": f} for i, _, _, r, f in turn
        ]
    return {"messages": [*messages, {"role": "assistant", "content": ANSWER}]}


def responses(turns):
    items = [{"role": "user", "content": [{"type": "input_text", "text": ASKED}]}]
    for turn in turns:
        items.append({"type": "reasoning", "id": "rs", "summary": []})
        for i, name, arguments, _, _ in turn:
            call = {"id": "fc", "call_id": i, "name": name, "arguments": json.dumps(arguments)}
            items.append({"type": "function_call", **call})
        for i, _, _, result, failed in turn:
            status = "failed" if failed else "completed"
            items.append({"type": "function_call_output", "call_id": i, "output": result, "status": status})
    last = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]}
    return {"instructions": RULES, "input": items, "output": [last]}


def anthropic(turns):
    messages = [{"role": "user", "content": ASKED}]
    for turn in turns:
        uses = [{"type": "tool_use", "id": i, "name": n, "input": a} for i, n, a, _, _ in turn]
        results = [
            {"type": "tool_result", "tool_use_id": i, "content": [{"type": "text", "text": r}], "is_error": f}
            for i, _, _, r, f in turn
        ]
        messages.append({"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, *uses]})
        messages.append({"role": "user", "content": results})
    messages.append({"role": "assistant", "content": [{"type": "text", "text": ANSWER}]})
    return {"system": [{"type": "text", "text": RULES}], "messages": messages}


def langchain_dumps(turns):
    messages = [{"type": "system", "content": RULES}, {"type": "human", "content": ASKED}]
    for turn in turns:
        calls = [{"id": i, "name": n, "args": a, "type": "tool_call"} for i, n, a, _, _ in turn]
        messages.append({"type": "ai", "content": "", "tool_calls": calls})
        messages += [
            {
                "type": "tool",
                "tool_call_id": i,
                "name": n,
                "content": r,
                "status": "error" if f else "success",
            }
            for i, n, _, r, f in turn
        ]
    return [*messages, {"type": "ai", "content": ANSWER}]


def langchain_dicts(turns):
    return [{"type": message["type"], "data": message} for message in langchain_dumps(turns)]


def langchain_constructors(turns):
    classes = {"system": "SystemMessage", "human": "HumanMessage", "ai": "AIMessage", "tool": "ToolMessage"}
    return [
        {"lc": 1, "type": "constructor", "id": ["langchain", classes[message["type"]]], "kwargs": message}
        for message in langchain_dumps(turns)
    ]


def atif(turns):
    steps = [{"source": "system", "message": RULES}, {"source": "user", "message": ASKED}]
    for turn in turns:
        calls = [{"tool_call_id": i, "function_name": n, "arguments": a} for i, n, a, _, _ in turn]
        results = [
            {"source_call_id": i, "content": r, "extra": {"tool_result_is_error": f}}
            for i, _, _, r, f in turn
        ]
        steps.append(
            {"source": "agent", "message": "", "tool_calls": calls, "observation": {"results": results}}
        )
    steps.append({"source": "user", "message": "A subagent's brief.", "extra": {"is_sidechain": True}})
    steps.append({"source": "agent", "message": ANSWER})
    return {"schema_version": "ATIF-v1.7", "session_id": "s-1", "agent": {"name": "desk"}, "steps": steps}


def tau(turns):
    return {
        "task_id": 0,
        "trial": 0,
        "reward": 1.0,
        "info": {"task": "the key"},
        "traj": chat(turns)["messages"],
    }


def tau2(turns):
    messages = [
        {"role": "user", "content": ASKED},
        {"role": "user", "tool_calls": [{"id": "", "name": "reboot", "arguments": {}, "requestor": "user"}]},
        {"role": "tool", "id": "", "content": "rebooted", "requestor": "user"},
    ]
    for turn in turns:
        calls = [{"id": i, "name": n, "arguments": a} for i, n, a, _, _ in turn]
        messages.append({"role": "assistant", "tool_calls": calls})
        messages += [{"role": "tool", "id": i, "content": r, "error": f} for i, _, _, r, f in turn]
    messages.append({"role": "assistant", "content": ANSWER})
    run = {"id": "run-1", "task_id": "7", "termination_reason": "user_stop", "reward_info": {"reward": 0.0}}
    return {
        "info": {"environment_info": {"policy": RULES}},
        "tasks": [{"id": "7", "initial_state": {"message_history": []}}],
        "simulations": [{**run, "messages": messages}],
    }


WRITERS = {
    chat: "openai-chat",
    responses: "openai-responses",
    anthropic: "anthropic",
    langchain_dumps: "langchain",
    langchain_dicts: "langchain",
    langchain_constructors: "langchain",
    atif: "atif",
    tau: "tau-bench",
    tau2: "tau2-bench",
}
