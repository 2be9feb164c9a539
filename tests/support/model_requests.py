"""Reads a request to each model API as strictly as the real one would, into one neutral form."""
import base64
import hashlib
import json
import re

import model_schemas

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
SIGNATURES = {"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8", "image/gif": b"GIF8", "image/webp": b"RIFF"}


class Rejected(Exception):
    def __init__(self, reason, status=400, code=None):
        super().__init__(reason)
        self.status, self.code = status, code


def require(condition, reason, **more):
    if not condition:
        raise Rejected(reason, **more)


def seal(*parts):
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def parse_json(data):
    def unique(pairs):
        require(len({key for key, _ in pairs}) == len(pairs), "invalid JSON: a key appears twice")
        return dict(pairs)

    try:
        value = json.loads(data.decode(), object_pairs_hook=unique,
                           parse_constant=lambda word: require(False, f"invalid JSON: {word}"))
        json.dumps(value, ensure_ascii=False).encode()  # Fails on a lone surrogate.
    except UnicodeError:
        raise Rejected("invalid UTF-8")
    except ValueError as error:
        raise Rejected(f"invalid JSON: {error}")
    return value


class Request:
    """What a script can ask about. Raises Rejected."""

    def __init__(self, api, headers, data):
        self.api, self.headers, self.body = api, headers, parse_json(data)
        self.system, self.schema, self.tools, self.messages = "", None, [], []
        self.prefix = ""  # A digest of the conversation, which signatures bind to.
        self.call_ids, self.open_calls = set(), []
        self.effort, self.images = None, []
        try:
            self.model = self.body["model"]
            require(self.model and isinstance(self.model, str), "model is required")
            require(self.body.get("stream") is True, "stream must be true")
            require(headers.get("content-type") == "application/json", "content-type must be JSON")
            require(self.body.get("tools") != [], "tools must not be empty")
            readers = {"responses": read_responses, "chat": read_chat, "anthropic": read_anthropic}
            readers[api](self, self.body)
            self.text = "\n".join(message["text"] for message in self.messages)
        except (KeyError, TypeError, AttributeError, IndexError) as error:
            raise Rejected(f"a field is missing or has the wrong type: {error!r}")
        require(self.messages, "there are no messages")
        require(api == "anthropic" or len(self.tools) <= 128, "Invalid 'tools': array too long")
        require(self.effort in (None, *EFFORTS[2 * (api == "anthropic"):]), f"invalid effort {self.effort}")

    def add(self, role, text, **more):
        self.messages.append(dict(role=role, text=text, **more))

    def add_tool(self, name, schema):
        require(NAME.fullmatch(name), f"invalid tool name {name!r}")
        require(name not in self.tools, f"the tool name {name} appears twice")
        for fault in model_schemas.tool_faults(self.api, schema):
            raise Rejected(f"Invalid schema for function '{name}': {fault}")
        self.tools.append(name)

    def add_image(self, part):
        if part["type"] == "image":
            kind, data = part["source"]["media_type"], part["source"]["data"]
        else:
            url = part["image_url"]["url"] if self.api == "chat" else part["image_url"]
            kind, data = re.fullmatch(r"data:(.*);base64,(.*)", url).groups()
        require(not self.model.startswith("blind"), "this model does not support image input")
        require(len(data) <= 5 << 20, "image exceeds 5 MB maximum")
        require(base64.b64decode(data, validate=True).startswith(SIGNATURES[kind]),
                "the image does not match its media type")
        self.images.append(kind)

    def words(self, content):
        """The text of content that may hold images."""
        text, image = {"responses": ("input_text", "input_image"), "chat": ("text", "image_url"),
                       "anthropic": ("text", "image")}[self.api]
        if isinstance(content, str):
            return content
        for part in content:
            if part["type"] == image:
                self.add_image(part)
        return joined([part for part in content if part["type"] != image], [text])

    def add_call(self, call_id, name, arguments):
        require(call_id and call_id not in self.call_ids, f"the call id {call_id!r} is empty or not unique")
        require(NAME.fullmatch(name), f"invalid name {name!r} in a call")
        self.call_ids.add(call_id)
        self.open_calls.append(call_id)
        self.add("call", arguments, id=call_id, name=name)

    def add_result(self, call_id, text):
        require(call_id in self.open_calls, f"No tool call found for the result with id {call_id}")
        self.open_calls.remove(call_id)
        self.add("result", text, id=call_id)

    def require_results(self):
        require(not self.open_calls, f"No tool output found for the call {self.open_calls[:1]}")


def joined(content, kinds):
    if isinstance(content, str):
        return content
    for part in content:
        require(part["type"] in kinds, f"a part of type {part['type']} is not allowed here")
    return "".join(part.get("text", part.get("refusal")) for part in content)


def reasoning_behind(item):
    """Ids of the scripted replies name the reasoning that came before them."""
    found = re.search(r"_after_(\w+)", item.get("id", ""))
    return found and found[1]


def read_responses(request, body):
    require(body.get("store") is False, "store must be false")
    request.system = body.get("instructions", "")
    request.effort = body.get("reasoning", {}).get("effort")
    request.schema = body.get("text", {}).get("format", {}).get("schema")
    for tool in body.get("tools", []):
        if tool["type"] == "function":
            schema = tool["parameters"]
            optional = set(schema.get("properties", {})) - set(schema.get("required", []))
            require(tool.get("strict") is False or not optional, "a strict tool can't have optional fields")
            request.add_tool(tool["name"], schema)
    reasoning_ids = set()
    for item, following in zip(body["input"], body["input"][1:] + [{}]):
        kind = item.get("type", "message")
        require(not reasoning_behind(item) or reasoning_behind(item) in reasoning_ids,
                f"Item '{item.get('id')}' was provided without its required 'reasoning' item")
        if kind == "reasoning":
            require(item.get("encrypted_content"), "Items are not persisted when store is false", status=404)
            require(item["encrypted_content"] == seal(item["id"], request.model),
                    "The encrypted content could not be verified", code="invalid_encrypted_content")
            require(reasoning_behind(following) == item["id"],
                    f"Item '{item['id']}' was provided without its required following item")
            reasoning_ids.add(item["id"])
            request.add("reasoning", joined(item["summary"], ["summary_text"]))
        elif kind == "function_call":
            request.add_call(item["call_id"], item["name"], item["arguments"] + "")
        elif kind == "function_call_output":
            request.add_result(item["call_id"], request.words(item["output"]))
        elif kind == "message" and item["role"] in ("developer", "system"):
            request.system += "\n" + joined(item["content"], ["input_text"])
        else:
            require(kind == "message", f"unknown item type {kind}")
            require(item["role"] in ("user", "assistant"), f"unknown role {item['role']}")
            require(item["role"] == "user" or isinstance(item["content"], str) or not item.get("id") or
                    all("annotations" in part for part in item["content"] if part["type"] == "output_text"),
                    "an output_text needs its annotations")
            request.add(item["role"], request.words(item["content"]) if item["role"] == "user" else
                        joined(item["content"], ["output_text", "refusal"]))
    request.require_results()


def read_chat(request, body):
    request.effort = body.get("reasoning_effort")
    request.schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    for tool in body.get("tools", []):
        request.add_tool(tool["function"]["name"], tool["function"]["parameters"])
    for index, message in enumerate(body["messages"]):
        role, calls = message["role"], message.get("tool_calls")
        if role == "tool":
            request.add_result(message["tool_call_id"], joined(message["content"], ["text"]))
            continue
        request.require_results()
        content = message.get("content") or ""
        text = request.words(content) if role == "user" else joined(content, ["text"])
        require(text or calls, f"message {index} has neither content nor tool_calls")
        require(calls != [], "tool_calls must not be empty")
        if role == "system":
            require(index == 0, "the system message must come first")
            request.system = text
            continue
        require(role in ("user", "assistant"), f"unknown role {role}")
        if message.get("reasoning_content"):
            request.add("reasoning", message["reasoning_content"])
        require(message.get("reasoning_content") or not calls or not request.model.startswith("deepseek"),
                "The reasoning_content in the thinking mode must be passed back")
        if text:
            request.add(role, text)
        for call in calls or []:
            require(role == "assistant" and call["type"] == "function", "a malformed tool call")
            parse_json(call["function"]["arguments"].encode())
            request.add_call(call["id"], call["function"]["name"], call["function"]["arguments"])
    request.require_results()


def as_blocks(content):
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    for block in blocks:
        require(block["type"] != "text" or block["text"].strip(), "text content blocks must be non-empty")
    return blocks


def uncached(blocks):
    return [{key: value for key, value in block.items() if key != "cache_control"} for block in blocks]


def merged_turns(messages):
    turns = []
    for message in messages:
        require(message["role"] in ("user", "assistant"), f"unknown role {message['role']}")
        require(message["content"], "all messages must have non-empty content")
        if not turns or turns[-1][0] != message["role"]:
            turns.append((message["role"], []))
        turns[-1][1].extend(as_blocks(message["content"]))
    return turns


def read_assistant_blocks(request, blocks):
    require(blocks[-1]["type"] not in ("thinking", "redacted_thinking"),
            "The final block in an assistant message cannot be `thinking`")
    for block in blocks:
        if block["type"] == "thinking":
            require(block["signature"] == seal(request.prefix, block["thinking"]),
                    "Invalid `signature` in `thinking` block: it is bound to a different conversation")
            request.add("reasoning", block["thinking"])
        elif block["type"] == "tool_use":
            require(isinstance(block["input"], dict), "tool_use.input must be an object")
            require(re.fullmatch(r"[A-Za-z0-9_-]+", block["id"]), "invalid tool_use.id")
            request.add_call(block["id"], block["name"], json.dumps(block["input"], separators=(",", ":")))
        elif block["type"] != "redacted_thinking":
            request.add("assistant", joined([block], ["text"]))


def read_user_blocks(request, blocks):
    for block in blocks:
        if block["type"] == "tool_result":
            require(block.get("content") or not block.get("is_error"), "an error must have content")
            request.add_result(block["tool_use_id"], request.words(block.get("content", "")))
        else:
            request.require_results()
            request.add("user", request.words([block]))
    request.require_results()


def read_anthropic(request, body):
    require(request.headers.get("anthropic-version"), "the anthropic-version header is required")
    require(body["max_tokens"] > 0, "max_tokens must be positive")
    most = int(request.model.partition("-writes-")[2] or 128000)
    require(body["max_tokens"] <= most, f"max_tokens: {body['max_tokens']} > {most}, which is the maximum "
            f"allowed number of output tokens for {request.model.partition('-writes-')[0]}-20250101")
    request.effort = body.get("output_config", {}).get("effort")
    require(not {"temperature", "top_p", "top_k"} & set(body), "sampling parameters are not supported")
    system, tools = as_blocks(body.get("system", [])), body.get("tools", [])
    turns = merged_turns(body["messages"])
    marked = [body, *system, *tools, *(block for _, blocks in turns for block in blocks)]
    require(sum("cache_control" in block for block in marked) <= 4, "at most 4 blocks may have cache_control")
    require(turns[0][0] == "user", "the first message must be the user's")
    require(turns[-1][0] == "user", "This model does not support assistant message prefill")
    request.system = joined(system, ["text"])
    request.schema = body.get("output_config", {}).get("format", {}).get("schema")
    for fault in model_schemas.messages_output_faults(request.schema):
        raise Rejected(f"output_config.format.schema: {fault}")
    for tool in tools:
        request.add_tool(tool["name"], tool["input_schema"])
    request.prefix = seal(request.model, uncached(system), uncached(tools))
    for role, blocks in turns:
        (read_user_blocks if role == "user" else read_assistant_blocks)(request, blocks)
        request.prefix = seal(request.prefix, role, uncached(blocks))
