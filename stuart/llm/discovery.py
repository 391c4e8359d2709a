"""What a local or compatible server says of its model. A server that says nothing is no error."""

import re
from contextlib import suppress
from dataclasses import dataclass

import httpx2
from pydantic import AliasChoices, AliasPath, BaseModel, Field, PositiveInt

from stuart.llm.endpoint import Endpoint
from stuart.llm.presets import ANY_MODEL
from stuart.llm.wire import Wire

# Ollama's own default. Its /v1 takes 1.0 when none is sent, whatever the model's file says.
_OLLAMA_TEMPERATURE = 0.8
_TEMPERATURE = re.compile(r"^temperature\s+(\d+(?:\.\d+)?)", re.MULTILINE)
_WINDOW = re.compile(r"^num_ctx\s+(\d+)", re.MULTILINE)


@dataclass(frozen=True)
class OfferedModel:
    """`others` are the names of the models, if there are several and none was chosen."""

    name: str
    window: int | None = None
    parameters: int | None = None
    temperature: float | None = None
    others: tuple[str, ...] = ()


class _Listed(BaseModel):
    id: str
    window: PositiveInt | None = Field(
        None,
        validation_alias=AliasChoices(
            "max_model_len", AliasPath("meta", "n_ctx"), "context_length"
        ),
    )
    parameters: PositiveInt | None = Field(None, validation_alias=AliasPath("meta", "n_params"))


class _Listing(BaseModel):
    data: list[_Listed]


class _Shown(BaseModel):
    parameters: str = ""
    size: int | None = Field(
        None, validation_alias=AliasPath("model_info", "general.parameter_count")
    )


async def offer_of(endpoint: Endpoint, wire: Wire) -> OfferedModel:
    is_ollama = endpoint.backend == "ollama"
    with suppress(httpx2.HTTPError, TimeoutError, ValueError):
        models = _Listing.model_validate_json((await wire.get(f"{endpoint.url}/models")).text).data
        if is_ollama:
            return await _ollama_offer(endpoint, wire)
        named = [model for model in models if model.id == endpoint.model]
        if named or len(models) == 1:
            model = (named or models)[0]
            name = model.id if endpoint.model == ANY_MODEL else endpoint.model
            return OfferedModel(name, model.window, model.parameters)
        return OfferedModel(endpoint.model, others=tuple(model.id for model in models))
    return OfferedModel(endpoint.model, temperature=_OLLAMA_TEMPERATURE if is_ollama else None)


async def _ollama_offer(endpoint: Endpoint, wire: Wire) -> OfferedModel:
    url = f"{endpoint.url.removesuffix('/v1')}/api/show"
    shown = _Shown.model_validate_json((await wire.post(url, json={"model": endpoint.model})).text)
    temperature, window = _TEMPERATURE.search(shown.parameters), _WINDOW.search(shown.parameters)
    return OfferedModel(
        endpoint.model,
        int(window[1]) if window else None,
        shown.size,
        float(temperature[1]) if temperature else _OLLAMA_TEMPERATURE,
    )
