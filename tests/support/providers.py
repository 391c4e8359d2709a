"""Loopback servers that stream as each provider does, and refuse what its docs say it refuses.

Every reply reasons first, and splits each call's arguments across chunks. Each is billed alike:
FRESH, READ and WRITTEN prompt tokens, and SAID and THOUGHT completion tokens.
"""

import json
import re
from base64 import b64encode, urlsafe_b64decode
from hashlib import sha256

from tests.support.model_server import ModelServer, Raw, error

KEY = "dummy-key-of-the-provider"
FRESH, READ, WRITTEN, SAID, THOUGHT = 4000, 5000, 1000, 100, 200
THINKING = "Let me think."


class Refusal(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refusal(message)


def signed(*values):
    return b64encode(sha256(json.dumps(values, sort_keys=True).encode()).digest()).decode()


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def uncached(value):
    """Without the marks for the cache, which move, and are no part of what is cached."""
    if isinstance(value, list):
        return list(map(uncached, value))
    if isinstance(value, dict):
        marks = ("cache_control", "prompt_cache_breakpoint")
        return {key: uncached(item) for key, item in value.items() if key not in marks}
    return value


def _with_plain_text(message):
    content = message["content"]
    return message | {"content": content[0]["text"] if isinstance(content, list) else content}


class Cut:
    """A scripted reply whose stream ends early. `is_clean` leaves HTTP's own framing whole."""

    def __init__(self, reply, *, is_clean=True):
        self.reply, self.is_clean = reply, is_clean


class Stopped:
    """A scripted reply that the provider's content policy stops."""


class Provider(ModelServer):
    """`settings` point Stuart at it. `refusals` are the rules that a request broke."""

    backend, model, path, base = "", None, "", "/v1"

    def __enter__(self):
        super().__enter__()
        self.refusals = []
        self.settings = {
            "backend": self.backend,
            "base_url": self.url.removesuffix("/v1") + self.base,
            "api_key": KEY,
            **({"model": self.model} if self.model else {}),
        }
        return self

    def key_in(self, headers):
        return headers.get("Authorization", "").removeprefix("Bearer ")

    def _answer(self, request):
        self.requests.append(request)
        if not re.fullmatch(self.path, request.path):
            return error(404, f"There is no {request.path}")
        if self.key_in(request.headers) != KEY:
            return error(401, "Invalid key")
        try:
            self.check(request.body)
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            return error(400, str(refusal), type="invalid_request_error", code=400)
        step = self._script(request.role, request.body)
        if isinstance(step, Raw):
            return step
        reply = step.reply if isinstance(step, Cut) else "" if step is Stopped else step
        text, pairs = (reply, []) if isinstance(reply, str) else ("", reply)
        calls = [(f"call_{next(self._ids)}", name, json.dumps(args)) for name, args in pairs]
        events = [
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}"
            for event in self.events(request.body, text, calls, step is Stopped)
        ]
        headers = {"Content-Type": "text/event-stream"}
        if isinstance(step, Cut):
            events = events[: max(len(events) - 3, 1)]
            headers |= {} if step.is_clean else {"Content-Length": 10**6}
        return Raw(200, "".join(f"{event}\n\n" for event in events), headers)


class OpenAI(Provider):
    backend, path = "openai", "/v1/responses"

    def prompt(self, body):
        return [body["tools"], body.get("instructions"), *uncached(body["input"])]

    def check(self, body):
        require(body.get("stream"), "Stream, or long reasoning times out")
        require(body.get("store") is False, "The conversation would be stored")
        require("temperature" not in body, "Unsupported parameter: 'temperature'")
        for tool in body.get("tools", []):
            schema = tool["parameters"]
            is_total = set(schema.get("required", [])) == set(schema["properties"])
            require(tool.get("strict") is False or is_total, "Strict needs every key required")
        items, last = body["input"], {}
        answered = [item["call_id"] for item in items if "output" in item]
        for item in items:
            kind = item.get("type")
            if kind == "reasoning":
                require(item.get("encrypted_content") == signed(item["id"]), "Cannot decrypt")
            elif last.get("type") == "reasoning":
                require(item.get("id"), "A reasoning item lacks its following item")
            elif kind == "function_call" and last.get("type") not in ("function_call", "message"):
                raise Refusal("A function_call lacks its reasoning item")
            if kind == "function_call":
                require(item["call_id"] in answered, "No tool output found")
            last = item

    def events(self, body, text, calls, is_stopped):
        number = next(self._ids)
        reasoning = {"type": "reasoning", "id": f"rs_{number}", "summary": []}
        if "reasoning.encrypted_content" in body.get("include", []):
            reasoning["encrypted_content"] = signed(reasoning["id"])
        items = [reasoning]
        if text:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            items += [{"type": "message", "id": f"msg_{number}", "role": "assistant"}]
            items[-1]["content"] = content
        for id, name, arguments in calls:
            items += [{"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name}]
            items[-1]["arguments"] = arguments
        head = {"id": f"resp_{number}", "model": body["model"], "created_at": 1, "output": []}
        yield {"type": "response.created", "response": head | {"status": "in_progress"}}
        for index, item in enumerate(items):
            at = {"output_index": index, "item_id": item["id"], "content_index": 0}
            empty = {key: type(item[key])() for key in ("arguments", "content") if key in item}
            yield {"type": "response.output_item.added", "item": item | empty, **at}
            if empty:
                kind = "function_call_arguments" if "arguments" in item else "output_text"
                for piece in halves(item.get("arguments", text)):
                    yield {"type": f"response.{kind}.delta", "delta": piece, **at}
            yield {"type": "response.output_item.done", "item": item, **at}
        usage = {
            "input_tokens": FRESH + READ + WRITTEN,
            "input_tokens_details": {"cached_tokens": READ, "cache_write_tokens": WRITTEN},
            "output_tokens": SAID + THOUGHT,
            "output_tokens_details": {"reasoning_tokens": THOUGHT},
            "total_tokens": FRESH + READ + WRITTEN + SAID + THOUGHT,
        }
        status = "incomplete" if is_stopped else "completed"
        end = head | {"status": status, "output": items, "usage": usage}
        end |= {"incomplete_details": {"reason": "content_filter"}} if is_stopped else {}
        yield {"type": f"response.{status}", "response": end}


class Azure(OpenAI):
    backend, model = "azure", "gpt-6.2-sol"
    base, path = "/openai?api-version=preview", r"/openai/responses\?api-version=preview"

    def key_in(self, headers):
        return "Authorization" not in headers and headers.get("api-key")


class Anthropic(Provider):
    backend, model, base, path = "anthropic", "claude-sonnet-5", "", r"/v1/messages(\?beta=true)?"

    def key_in(self, headers):
        return headers["anthropic-version"] and (headers["x-api-key"] or super().key_in(headers))

    def prompt(self, body):
        return uncached([body.get("tools"), body["system"], *body["messages"]])

    def check(self, body):
        require(body.get("stream") and body.get("max_tokens"), "stream and max_tokens are required")
        require("temperature" not in body, "`temperature` is deprecated for this model")
        require(1 <= json.dumps(body).count('"cache_control"') <= 4, "Give 1 to 4 cache marks")
        for tool in body.get("tools", []):
            keywords = {"oneOf", "anyOf", "allOf"} & set(tool["input_schema"])
            require(not keywords, f"input_schema does not support {keywords} at the top level")
        messages = body["messages"]
        require(messages[0]["role"] == messages[-1]["role"] == "user", "Start and end as the user")
        for index, message in enumerate(messages):
            blocks = message["content"]
            require(all(block.get("text", "x") for block in blocks), "Text must be non-empty")
            if message["role"] == "assistant":
                uses = [block["id"] for block in blocks if block["type"] == "tool_use"]
                results = [block.get("tool_use_id") for block in messages[index + 1]["content"]]
                require(results[: len(uses)] == uses, "tool_use lacks its tool_result")
                require(not uses or blocks[0]["type"] == "thinking", "Expected `thinking`")
                before = self.prompt(body)[: index + 2]
                for block in (block for block in blocks if block["type"] == "thinking"):
                    is_whole = block["signature"] == signed(block["thinking"], before)
                    require(is_whole, "Invalid `signature` in `thinking` block")

    def events(self, body, text, calls, is_stopped):
        usage = {"input_tokens": FRESH, "output_tokens": 1, "cache_read_input_tokens": READ}
        usage["cache_creation_input_tokens"] = WRITTEN
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]}
        yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
        signature = {"type": "signature_delta", "signature": signed(THINKING, self.prompt(body))}
        thinking = [{"type": "thinking_delta", "thinking": THINKING}, signature]
        blocks = [({"type": "thinking", "thinking": "", "signature": ""}, thinking)]
        if text:
            blocks += [({"type": "text", "text": ""}, [{"type": "text_delta", "text": text}])]
        for id, name, arguments in calls:
            pieces = [{"type": "input_json_delta", "partial_json": p} for p in halves(arguments)]
            blocks += [({"type": "tool_use", "id": id, "name": name, "input": {}}, pieces)]
        for index, (block, deltas) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
            yield {"type": "content_block_stop", "index": index}
        reason = "refusal" if is_stopped else "tool_use" if calls else "end_turn"
        usage = {"output_tokens": SAID + THOUGHT}
        usage["output_tokens_details"] = {"thinking_tokens": THOUGHT}
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
        yield {"type": "message_stop"}


class Gemini(Provider):
    backend, model, base = "gemini", None, ""
    path = r"/v1beta/models/[\w.-]+:streamGenerateContent\?alt=sse"

    def key_in(self, headers):
        return headers.get("x-goog-api-key")

    def prompt(self, body):
        return [body["tools"], body["systemInstruction"], *body["contents"]]

    def check(self, body):
        for function in (
            one for tool in body.get("tools", []) for one in tool["functionDeclarations"]
        ):
            old_style = json.dumps(function.get("parameters", {}))
            require(
                not re.search(r'"(additionalProperties|\$ref|const)"', old_style), "Unknown name"
            )
        contents = body["contents"]
        for index, content in enumerate(contents):
            require(content["parts"], "contents.parts must not be empty")
            if calls := [part for part in content["parts"] if "functionCall" in part]:
                results = [p for p in contents[index + 1]["parts"] if "functionResponse" in p]
                require(len(results) == len(calls), "Each call needs its response")
                sent = urlsafe_b64decode(calls[0].get("thoughtSignature", ""))
                expected = urlsafe_b64decode(signed(calls[0]["functionCall"]["name"]))
                require(sent == expected, "Function call is missing a thought_signature")

    def events(self, body, text, calls, is_stopped):
        parts = [{"text": THINKING, "thought": True}]
        parts += [{"text": piece} for piece in halves(text) if piece]
        for index, (_, name, arguments) in enumerate(calls):
            parts += [{"functionCall": {"name": name, "args": json.loads(arguments)}}]
            parts[-1] |= {} if index else {"thoughtSignature": signed(name)}
        head = {"modelVersion": "gemini-4-argon", "responseId": "1"}
        for part in parts:
            yield head | {"candidates": [{"content": {"role": "model", "parts": [part]}}]}
        usage = {"promptTokenCount": FRESH + READ, "cachedContentTokenCount": READ}
        usage |= {"candidatesTokenCount": SAID, "thoughtsTokenCount": THOUGHT}
        end = {"finishReason": "SAFETY" if is_stopped else "STOP"}
        yield head | {"candidates": [end], "usageMetadata": usage}


class DeepSeek(Provider):
    """A compatible server that wants its reasoning back. `llamacpp` always asks it to stream."""

    backend, model, path = "llamacpp", "deepseek-reasoner", "/v1/chat/completions"
    reasoning, billing = {"reasoning_content": THINKING}, {}

    def prompt(self, body):
        # A cache mark needs a text to be given as a block.
        return [body["tools"], *map(_with_plain_text, uncached(body["messages"]))]

    def check(self, body):
        messages = body["messages"]
        answered = [message.get("tool_call_id") for message in messages]
        for message in (message for message in messages if message["role"] == "assistant"):
            self.check_reasoning(message)
            for call in message.get("tool_calls", []):
                require(call["id"] in answered, "Each call needs its result")
                json.loads(call["function"]["arguments"])

    def check_reasoning(self, message):
        require(message.get("reasoning_content") == THINKING, "Pass `reasoning_content` back")

    def events(self, body, text, calls, is_stopped):
        deltas = [{"role": "assistant", **self.reasoning}]
        deltas += [{"content": piece} for piece in halves(text) if piece]
        for index, (id, name, arguments) in enumerate(calls):
            start = {"index": index, "id": id, "type": "function", "function": {"name": name}}
            rest = ({"index": index, "function": {"arguments": p}} for p in halves(arguments))
            deltas += [{"tool_calls": [call]} for call in (start, *rest)]
        reason = "content_filter" if is_stopped else "tool_calls" if calls else "stop"
        head = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": body["model"]}
        head["provider"] = "Upstream"
        for delta in deltas:
            yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
        usage = {
            "prompt_tokens": FRESH + READ,
            "prompt_tokens_details": {"cached_tokens": READ},
            "completion_tokens": SAID + THOUGHT,
            "completion_tokens_details": {"reasoning_tokens": THOUGHT},
            "total_tokens": FRESH + READ + SAID + THOUGHT,
        }
        yield head | {"choices": [], "usage": usage | self.billing}


class OpenRouter(DeepSeek):
    backend, model = "openrouter", "anthropic/claude-sonnet-5"
    _DETAIL = {"type": "reasoning.text", "text": THINKING, "signature": signed(THINKING)}
    reasoning = {"reasoning_details": [_DETAIL | {"format": "anthropic-claude-v1", "index": 0}]}
    # With the user's own key, `cost` is only OpenRouter's fee.
    billing = {"cost": 0.001, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.02}}

    def check_reasoning(self, message):
        (detail,) = message.get("reasoning_details", [{}])
        require(self._DETAIL.items() <= detail.items(), "Invalid `signature` in `thinking` block")


PROVIDERS = [OpenAI, Azure, Anthropic, Gemini, OpenRouter, DeepSeek]
