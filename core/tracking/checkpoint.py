"""Checkpoints: nested training state in one safetensors file, without pickle.

The file holds the tensors, and in its metadata their checksum and an *outline*: the nested state as JSON, in which
each tensor is replaced by a reference such as {"$tensor": "model/lift.weight"}.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from core.errors import InputError
from core.utils.checksums import compute_crc32
from core.utils.files import write_atomically

TENSOR_TAG = "$tensor"
COMPLEX_TENSOR_TAG = "$complex"  # Stored as a real tensor with a trailing axis of size 2.
ARRAY_TAG = "$array"
WEIGHTS_KEY = "model"
MODEL_CONFIG_KEY = "blueprint"


@dataclass(frozen=True)
class StoredModel:
    """The part of a `Checkpoint` that rebuilds a model. The shipped runs store only this, and cannot be resumed."""

    weights: dict[str, Tensor]
    model_config: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """Return the fields under their stored keys."""
        return {WEIGHTS_KEY: self.weights, MODEL_CONFIG_KEY: self.model_config}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Read the result of `to_dict`, or of `Checkpoint.to_dict`."""
        return cls(weights=stored[WEIGHTS_KEY], model_config=stored[MODEL_CONFIG_KEY])


@dataclass(frozen=True)
class Checkpoint:
    """Everything that is needed to rebuild a model and continue its training exactly.

    Attributes:
        weights: The tensors of the model's `state_dict`.
        trainer_state: The trainer's `state_dict`.
        model_config: The JSON values from which the task rebuilds the model.
        rng_states: The state of torch's CPU generator, followed by the GPU's if the run trained on one.
        progress: `TrainingProgress.to_dict()`.
    """

    weights: dict[str, Tensor]
    trainer_state: dict[str, Any]
    model_config: dict[str, Any]
    rng_states: list[Tensor]
    progress: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """Return the fields under their stored keys."""
        return {
            WEIGHTS_KEY: self.weights,
            "recipe": self.trainer_state,
            MODEL_CONFIG_KEY: self.model_config,
            "random": self.rng_states,
            "spent": self.progress,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Invert `to_dict`."""
        return cls(
            weights=stored[WEIGHTS_KEY],
            trainer_state=stored["recipe"],
            model_config=stored[MODEL_CONFIG_KEY],
            rng_states=stored["random"],
            progress=stored["spent"],
        )


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    """Write `checkpoint` to `path` atomically."""
    save_state(path, checkpoint.to_dict())


def load_checkpoint(path: Path, device: torch.device | str = "cpu") -> Checkpoint:
    """Read the checkpoint at `path`, with its tensors on `device`.

    Raises:
        InputError: If the file is missing or damaged.
    """
    state = load_state(path, device)
    with _translate_read_errors(path):
        return Checkpoint.from_dict(state)


def load_stored_model(path: Path) -> StoredModel:
    """Read the weights and the model configuration at `path`, on the CPU.

    Raises:
        InputError: If the file is missing or damaged.
    """
    state = load_state(path)
    with _translate_read_errors(path):
        return StoredModel.from_dict(state)


def load_model_config(path: Path) -> dict[str, Any]:
    """Read only `Checkpoint.model_config` from `path`, without loading any tensor."""
    with _translate_read_errors(path), safe_open(path, "pt") as file:
        outline = json.loads(file.metadata()["outline"])
        return outline[MODEL_CONFIG_KEY]


def save_state(path: Path, state: Mapping[str, Any]) -> None:
    """Write nested `state` to `path` atomically.

    Args:
        path: The safetensors file.
        state: Dicts, lists and tuples whose leaves are tensors, arrays and JSON scalars. Tuples load as lists.

    Raises:
        TypeError: If `state` contains any other object, such as a dataclass: stored keys must be explicit.
    """
    tensors: dict[str, Tensor] = {}
    outline = _extract_tensors(state, "", tensors)
    metadata = {"outline": json.dumps(outline), "checksum": _compute_checksum(tensors)}

    with write_atomically(path) as temporary_path:
        # safetensors replaces the path with a file that only its owner can read.
        temporary_path.touch()
        default_mode = temporary_path.stat().st_mode
        save_file(tensors, temporary_path, metadata)
        if temporary_path.stat().st_mode != default_mode:
            temporary_path.chmod(default_mode)


def load_state(path: Path, device: torch.device | str = "cpu") -> dict[str, Any]:
    """Read the nested state that `save_state` wrote to `path`, with its tensors on `device`.

    Raises:
        InputError: If the file is missing or damaged.
    """
    with _translate_read_errors(path), safe_open(path, "pt") as file:
        metadata = file.metadata()
        tensor_keys = file.keys()
        tensors = {key: file.get_tensor(key) for key in tensor_keys}

        if "checksum" in metadata and metadata["checksum"] != _compute_checksum(tensors):
            raise ValueError("checksum mismatch")
        return json.loads(metadata["outline"], object_hook=lambda node: _resolve_reference(node, tensors, device))


def get_weights(model: nn.Module) -> dict[str, Tensor]:
    """Return the tensors of `model.state_dict()`, to which some libraries also add constructor arguments."""
    return {name: value for name, value in model.state_dict().items() if isinstance(value, Tensor)}


def load_weights(model: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """Copy `weights` into `model`.

    Raises:
        InputError: If the names or shapes of `weights` differ from the model's.
    """
    unmatched_names = sorted(weights.keys() ^ get_weights(model).keys())
    if unmatched_names:
        raise _make_weight_mismatch_error(f"only one of them has {unmatched_names[0]!r}.")

    try:
        model.load_state_dict(weights, strict=False)
    except RuntimeError as error:
        raise _make_weight_mismatch_error(str(error).splitlines()[-1].strip()) from error


def _make_weight_mismatch_error(cause: str) -> InputError:
    return InputError(f"The stored weights do not match the network: {cause}")


def _extract_tensors(value: Any, key: str, tensors: dict[str, Tensor]) -> Any:
    """Return the outline of `value`, whose path is `key`, and add CPU copies of its tensors to `tensors`."""
    if isinstance(value, Tensor | np.ndarray):
        tensor = torch.as_tensor(value).detach().to("cpu", copy=True).contiguous()
        tensors[key] = torch.view_as_real(tensor) if tensor.is_complex() else tensor
        return {_choose_tag(value): key}

    if isinstance(value, dict):
        outline = {}
        for name, item in value.items():
            item_key = f"{key}/{name}".lstrip("/")
            outline[name] = _extract_tensors(item, item_key, tensors)
        return outline

    if isinstance(value, list | tuple):
        return [_extract_tensors(item, f"{key}/{index}", tensors) for index, item in enumerate(value)]

    if isinstance(value, np.generic):
        return value.item()
    return value


def _choose_tag(value: Tensor | np.ndarray) -> str:
    if isinstance(value, np.ndarray):
        return ARRAY_TAG
    if value.is_complex():
        return COMPLEX_TENSOR_TAG
    return TENSOR_TAG


def _resolve_reference(node: dict[str, Any], tensors: dict[str, Tensor], device: torch.device | str) -> Any:
    """Return a copy of the tensor or array that an outline's `node` refers to, or else `node` itself."""
    if ARRAY_TAG in node:
        return tensors[node[ARRAY_TAG]].numpy().copy()
    if COMPLEX_TENSOR_TAG in node:
        return torch.view_as_complex(tensors[node[COMPLEX_TENSOR_TAG]].to(device, copy=True))
    if TENSOR_TAG in node:
        return tensors[node[TENSOR_TAG]].to(device, copy=True)
    return node


def _compute_checksum(tensors: dict[str, Tensor]) -> str:
    buffers = (tensors[key].flatten().view(torch.uint8).numpy().data for key in sorted(tensors))
    return str(compute_crc32(buffers))


@contextmanager
def _translate_read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"Run {path.parent.name!r} has no weights yet; wait for it, or resume it.") from None
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"The checkpoint {path} is damaged; restore the file, or train again.") from error
