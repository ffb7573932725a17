"""Data-parallel training under torchrun.

Every rank draws the same batch and computes the gradients of its own shard. Outside a process group, the functions
that communicate behave as they would for a single rank.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, distributed

from core.utils.devices import list_usable_gpus


def get_local_gpu_index() -> int:
    """Return the index of this process's GPU: LOCAL_RANK modulo the number of GPUs, or 0 if there is none."""
    local_rank = int(os.environ.get("LOCAL_RANK", 0))
    return local_rank % max(len(list_usable_gpus()), 1)


@contextmanager
def join_process_group() -> Iterator[None]:
    """Initialize the process group that torchrun's environment describes, and destroy it on exit."""
    # NCCL does not support several ranks on one GPU.
    has_gpu_per_rank = len(list_usable_gpus()) >= int(os.environ["LOCAL_WORLD_SIZE"])
    backend = "cpu:gloo,cuda:nccl" if has_gpu_per_rank else "gloo"

    distributed.init_process_group(backend)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def broadcast_object(value: object = None) -> Any:
    """Broadcast `value` from rank 0 and return it on every rank."""
    if not distributed.is_initialized():
        return value

    objects = [value]
    distributed.broadcast_object_list(objects, device=torch.device("cpu"))
    return objects[0]


def get_batch_shard(batch: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Return this rank's slice of each tensor of `batch`, along axis 0. Shard sizes differ by at most 1."""
    if not distributed.is_initialized():
        return batch

    rank = distributed.get_rank()
    world_size = distributed.get_world_size()
    return tuple(tensor.tensor_split(world_size)[rank] for tensor in batch)


def all_reduce_weighted(tensors: Iterable[Tensor], weight: float) -> None:
    """Replace each tensor, in place, with the sum over all ranks of weight · tensor.

    Args:
        tensors: Real or complex tensors, with the same shapes and order on every rank.
        weight: This rank's fraction of the batch, which makes the sum a mean over the whole batch.
    """
    if not distributed.is_initialized():
        return

    real_tensors = [torch.view_as_real(tensor) if tensor.is_complex() else tensor for tensor in tensors]
    buffer = weight * torch.cat([tensor.flatten() for tensor in real_tensors])
    distributed.all_reduce(buffer)

    element_counts = [tensor.numel() for tensor in real_tensors]
    for tensor, reduced in zip(real_tensors, buffer.split(element_counts)):
        tensor.copy_(reduced.view_as(tensor))
