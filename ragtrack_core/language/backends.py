"""Image-text models: any that transformers runs, or one behind an OpenAI-compatible server."""

import json
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

import numpy as np
import requests
import torch
from PIL import Image

from ragtrack_core.errors import InputError, RagtrackError
from ragtrack_core.hub import HubModel
from ragtrack_core.language.pretrained import load_transformer
from ragtrack_core.sensors.drawing import data_url

_MAX_TOKENS = 40
_MAX_REPLY_BYTES = 1 << 20


class Prompt(NamedTuple):
    picture: np.ndarray | None
    text: str
    opening: str = ""
    """The first words of the answer, which keep a small model on the subject."""


class Backend(Protocol):
    name: str

    def answer(self, prompts: Sequence[Prompt]) -> list[str]: ...


class LocalModel:
    def __init__(self, source: HubModel, device: str, timeout: float | None) -> None:
        self.name, self._timeout = source.name, timeout
        self._processor, self._model = load_transformer("AutoModelForImageTextToText", source, device)
        self._processor.tokenizer.padding_side = "left"
        if hasattr(images := self._processor.image_processor, "do_image_splitting"):
            images.do_image_splitting = False  # A crop gains nothing from being cut into 17 tiles.
            images.size = dict(images.max_image_size)

    @torch.inference_mode()
    def answer(self, prompts: Sequence[Prompt]) -> list[str]:
        started = time.monotonic()
        images = [[Image.fromarray(prompt.picture)] for prompt in prompts if prompt.picture is not None]
        inputs = self._processor(
            text=list(map(self._chat, prompts)), images=images or None, padding=True, return_tensors="pt"
        )
        inputs = inputs.to(self._model.device, self._model.dtype)
        tokens = self._model.generate(
            **inputs, max_new_tokens=_MAX_TOKENS, do_sample=False, max_time=self._timeout, eos_token_id=self._stops()
        )
        if self._timeout and time.monotonic() - started > self._timeout:
            raise RagtrackError(f"{self.name} took more than {self._timeout:g} s")
        texts = self._processor.batch_decode(tokens[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        return [prompt.opening + text for prompt, text in zip(prompts, texts, strict=True)]

    def _stops(self) -> list[int]:
        """Only the first sentence is used, so a full stop ends the answer."""
        ends = self._model.generation_config.eos_token_id or []
        return [
            *([ends] if isinstance(ends, int) else ends),
            self._processor.tokenizer.encode("a.", add_special_tokens=False)[-1],
        ]

    def _chat(self, prompt: Prompt) -> str:
        content = [{"type": "image"}] * (prompt.picture is not None) + [{"type": "text", "text": prompt.text}]
        chat = self._processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        return chat + (" " if prompt.opening and not chat[-1].isspace() else "") + prompt.opening


class ServerModel:
    def __init__(self, url: str, name: str, timeout: float) -> None:
        if not url.startswith(("http://", "https://")):
            raise InputError(f"the server must be a URL such as http://localhost:8080/v1, not {url!r}")
        base = url.rstrip("/").removesuffix("/chat/completions")
        self._url = f"{base}{'' if base.count('/') > 2 else '/v1'}/chat/completions"
        self.name, self._timeout = name, timeout
        self._callers = ThreadPoolExecutor(4)

    def answer(self, prompts: Sequence[Prompt]) -> list[str]:
        # requests limits each read; only this limits the whole call.
        calls = [self._callers.submit(self._ask, prompt) for prompt in prompts]
        try:
            return [call.result(self._timeout) for call in calls]
        except Exception as error:
            for call in calls:
                call.cancel()
            raise RagtrackError(
                f"the describer's server failed: {str(error) or f'no answer in {self._timeout:g} s'}"
            ) from error

    def _ask(self, prompt: Prompt) -> str:
        content: list[dict[str, Any]] = [{"type": "text", "text": prompt.text}]
        if prompt.picture is not None:
            content.insert(0, {"type": "image_url", "image_url": {"url": data_url(prompt.picture)}})
        body: dict[str, Any] = {
            "model": self.name,
            "messages": [{"role": "user", "content": content}],
            "max_tokens": _MAX_TOKENS,
            "temperature": 0,
        }
        key = os.environ.get("RAGTRACK_API_KEY")
        with requests.Session() as session:
            # Images go to the named server alone: through no proxy from the environment, and after no redirect.
            session.trust_env = False
            session.headers.update({"Authorization": f"Bearer {key}"} if key else {})
            reply = session.post(self._url, json=body, timeout=self._timeout, allow_redirects=False, stream=True)
            data = reply.raw.read(_MAX_REPLY_BYTES, decode_content=True)
        if reply.status_code != 200:
            raise ValueError(f"HTTP {reply.status_code}: {data[:200].decode(errors='replace')}")
        return str(json.loads(data)["choices"][0]["message"]["content"] or "")
