"""Spells one scripted reply as each model API's events."""
import json
import re
import secrets

from model_requests import seal


def event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps(dict(type=kind, **fields))}\n\n"


def data(value):
    return f"data: {json.dumps(value)}\n\n"


def halves(text):
    return [part for part in (text[:len(text) // 2], text[len(text) // 2:]) if part]


class Reply:
    def __init__(self, rule, request, number):
        text = rule.get("text", "")
        if "verdict" in rule:
            text = [json.dumps({"decision": rule["verdict"], "reason": rule.get("reason", "scripted"),
                                "risk": rule.get("risk", "low")})]
        self.request = request
        self.deltas = text if isinstance(text, list) else re.findall(r"\S+\s*|\s+", text)
        self.reasoning = rule.get("reasoning")
        self.truncated = rule.get("stop") == "length"
        self.usage = {"input": (len(request.system) + len(request.text)) // 4 + 1, "output": 10, "cached": 0,
                      **rule.get("usage", {})}
        self.calls = []
        for index, call in enumerate(rule.get("calls", [])):
            arguments = call.get("arguments", {})
            self.calls.append((call.get("id", f"call_{number}_{index}"), call["name"],
                               arguments if isinstance(arguments, str) else json.dumps(arguments)))

    def events(self):
        spell = {"responses": responses_events, "chat": chat_events, "anthropic": anthropic_events}
        return list(spell[self.request.api](self))


def responses_items(reply):
    """Each item as it starts, its deltas, and what its end adds."""
    after = ""
    if reply.reasoning is not None:
        name = f"rs{secrets.token_hex(6)}"
        after = f"_after_{name}"
        yield ({"type": "reasoning", "id": name, "summary": [], "encrypted_content": "partial"},
               "reasoning_summary_text", [reply.reasoning],
               {"summary": [{"type": "summary_text", "text": reply.reasoning}] if reply.reasoning else [],
                "encrypted_content": seal(name, reply.request.model)})
    if reply.deltas:
        yield ({"type": "message", "id": f"msg_{secrets.token_hex(6)}{after}", "role": "assistant",
                "content": [], "phase": "commentary" if reply.calls else "final_answer"},
               "output_text", reply.deltas,
               {"content": [{"type": "output_text", "text": "".join(reply.deltas), "annotations": []}]})
    for call_id, name, arguments in reply.calls:
        yield ({"type": "function_call", "id": f"fc_{secrets.token_hex(6)}{after}", "call_id": call_id,
                "name": name, "arguments": ""},
               "function_call_arguments", halves(arguments), {"arguments": arguments})


def responses_events(reply):
    yield event("response.created", response={"id": "resp_1", "status": "in_progress", "output": []})
    output = []
    for index, (item, kind, deltas, ending) in enumerate(responses_items(reply)):
        place = dict(output_index=index, item_id=item["id"], content_index=0, summary_index=0)
        part = {"output_text": event("response.content_part.added", **place, part={"type": kind, "text": ""}),
                "reasoning_summary_text": event("response.reasoning_summary_part.added", **place,
                                                part={"type": "summary_text", "text": ""})}
        yield event("response.output_item.added", output_index=index, item=item) + part.get(kind, "")
        for delta in deltas:
            yield event(f"response.{kind}.delta", **place, delta=delta)
        output.append({**item, **ending, "status": "completed"})
        yield event("response.output_item.done", output_index=index, item=output[-1])
    usage = {"input_tokens": reply.usage["input"], "output_tokens": reply.usage["output"],
             "total_tokens": reply.usage["input"] + reply.usage["output"],
             "input_tokens_details": {"cached_tokens": reply.usage["cached"]}}
    details = {"reason": "max_output_tokens"} if reply.truncated else None
    yield event("response.incomplete" if reply.truncated else "response.completed",
                response={"id": "resp_1", "output": output, "usage": usage, "incomplete_details": details})


def chat_events(reply):
    def chunk(finish=None, **delta):
        return data({"object": "chat.completion.chunk",
                     "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    yield chunk(role="assistant", content=None)
    if reply.reasoning:
        yield chunk(reasoning_content=reply.reasoning)
    for delta in reply.deltas:
        yield chunk(content=delta)
    for index, (call_id, name, arguments) in enumerate(reply.calls):
        yield chunk(tool_calls=[{"index": index, "id": call_id, "type": "function",
                                 "function": {"name": name, "arguments": ""}}])
        for part in halves(arguments):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": part}}])
    ending = chunk("length" if reply.truncated else "tool_calls" if reply.calls else "stop")
    if reply.request.body.get("stream_options", {}).get("include_usage"):
        ending += data({"choices": [], "usage": {
            "prompt_tokens": reply.usage["input"], "completion_tokens": reply.usage["output"],
            "prompt_tokens_details": {"cached_tokens": reply.usage["cached"]}}})
    yield ending + "data: [DONE]\n\n"  # One event, so that a reply held or cut anywhere is unfinished.


def anthropic_blocks(reply):
    if reply.reasoning is not None:
        yield ({"type": "thinking", "thinking": "", "signature": ""},
               [{"type": "thinking_delta", "thinking": reply.reasoning},
                {"type": "signature_delta", "signature": seal(reply.request.prefix, reply.reasoning)}])
    if reply.deltas:
        yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": delta} for delta in reply.deltas]
    for call_id, name, arguments in reply.calls:
        yield ({"type": "tool_use", "id": call_id, "name": name, "input": {}},
               [{"type": "input_json_delta", "partial_json": part} for part in halves(arguments)])


def anthropic_events(reply):
    yield event("message_start", message={"role": "assistant", "content": [], "usage": {
        "input_tokens": reply.usage["input"] - reply.usage["cached"], "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": reply.usage["cached"], "output_tokens": 1}})
    for index, (block, deltas) in enumerate(anthropic_blocks(reply)):
        yield event("content_block_start", index=index, content_block=block)
        for delta in deltas:
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    stop = "max_tokens" if reply.truncated else "tool_use" if reply.calls else "end_turn"
    yield event("message_delta", delta={"stop_reason": stop},
                usage={"input_tokens": None, "output_tokens": reply.usage["output"]})
    yield event("message_stop")


def error_body(api, message, code, status=400):
    if api == "anthropic":
        usual = {429: "rate_limit_error", 500: "api_error", 529: "overloaded_error"}
        kind = code or usual.get(status, "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}
    return {"error": {"message": message, "code": code,
                      "type": "server_error" if status >= 500 else "invalid_request_error"}}


def overflow_body(api):
    if api == "anthropic":
        return error_body(api, "prompt is too long: 250000 tokens > 200000 maximum", None)
    return error_body(api, "Your input exceeds the context window of this model.", "context_length_exceeded")


def error_event(api, message, code):
    if api == "anthropic":
        return event("error", error={"type": code or "overloaded_error", "message": message})
    error = {"code": code or "server_error", "message": message}
    if api == "responses":
        return event("response.failed", response={"usage": None, "error": error})
    return data({"error": error, "choices": [{"index": 0, "delta": {}, "finish_reason": "error"}]})
