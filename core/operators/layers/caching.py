"""Memoization of the constant tensors that layers need, such as transform matrices and gather indices."""

import functools
from collections.abc import Callable, Hashable
from typing import TypeVar, cast

import torch

MAX_CACHE_SIZE = 256

Function = TypeVar("Function", bound=Callable[..., object])


def cache_constant(build_tensors: Function) -> Function:
    """Decorate a function of hashable arguments so that it builds its tensors once.

    The function runs outside inference mode, so that autograd can use its result even if a rollout requested it first.
    While `torch.export` traces a model, the cache is bypassed, because the tensors that are built then hold no data.
    """
    build_outside_inference_mode = torch.inference_mode(False)(build_tensors)
    build_once = functools.lru_cache(maxsize=MAX_CACHE_SIZE)(build_outside_inference_mode)

    @functools.wraps(build_tensors)
    def get_tensors(*arguments: Hashable) -> object:
        if torch.compiler.is_compiling():
            return build_tensors(*arguments)
        return build_once(*arguments)

    return cast(Function, get_tensors)
