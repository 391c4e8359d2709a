"""An endpoint as one of pydantic-ai's models. Each SDK is imported only if it is used."""

from collections.abc import Collection
from typing import Any, cast

from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from stuart.llm.endpoint import Endpoint
from stuart.llm.messages import Request
from stuart.llm.wire import Wire

# Given no key, an SDK would look for one in the environment.
_NO_KEY = "none"


def model_at(endpoint: Endpoint, wire: Wire, refused: Collection[str]) -> Model:
    """`refused` are the optional fields that this server has turned down."""
    name, key = endpoint.model, endpoint.key or _NO_KEY
    if endpoint.api == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        client = AsyncAnthropic(api_key=key, base_url=endpoint.url, http_client=wire, max_retries=0)
        return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client))
    if endpoint.api == "gemini":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        google = GoogleProvider(api_key=key, base_url=endpoint.url, http_client=wire)
        return GoogleModel(name, provider=google)
    return _through_openai(endpoint, wire, refused)


def _through_openai(endpoint: Endpoint, wire: Wire, refused: Collection[str]) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    name = endpoint.model
    client = AsyncOpenAI(
        api_key=endpoint.key or _NO_KEY, base_url=endpoint.url, http_client=wire, max_retries=0
    )
    if endpoint.api == "responses":
        # A deployment's or a proxy's name does not say whether the model reasons.
        profile = OpenAIModelProfile(
            openai_supports_encrypted_reasoning_content="encrypted" not in refused
        )
        provider = OpenAIProvider(openai_client=client)
        return OpenAIResponsesModel(name, provider=provider, profile=profile)
    if endpoint.api == "openrouter":
        from pydantic_ai.models.openrouter import OpenRouterModel
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        profile = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
        router = OpenRouterProvider(openai_client=client)
        return OpenRouterModel(name, provider=router, profile=profile)
    profile = OpenAIModelProfile(
        json_schema_transformer=None,
        supports_json_schema_output=True,
        openai_supports_strict_tool_definition=False,
        openai_chat_supports_max_completion_tokens="max_completion_tokens" in refused,
        openai_chat_completion_tokens_omit_reasoning=True,
        openai_chat_streaming_requires_finish_reason=True,
    )
    compatible = OpenAICompatibleProvider(endpoint.backend, openai_client=client)
    return OpenAIChatModel(name, provider=compatible, profile=profile)


def settings_for(endpoint: Endpoint, request: Request) -> ModelSettings:
    """Only what is configured, apart from caching, and storing nothing on the server."""
    chosen: dict[str, Any] = {
        "temperature": request.temperature,
        "max_tokens": request.reply_tokens,
    }
    chosen["stop_sequences"] = list(request.stop) or None
    if endpoint.api in ("responses", "chat"):
        chosen["openai_reasoning_effort"] = endpoint.effort
    elif endpoint.effort:
        chosen["thinking"] = endpoint.effort != "none" and endpoint.effort
    if endpoint.api == "responses":
        chosen["openai_store"] = False
    if endpoint.api != "chat":
        chosen["cache"] = True
    return cast(ModelSettings, {key: value for key, value in chosen.items() if value is not None})
