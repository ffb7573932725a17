"""A forward and backward pass that is replayed as one CUDA graph.

Without a graph, kernel launches dominate the step time of a small network on a GPU.
"""

from collections.abc import Callable, Hashable

import torch
from torch import Tensor, nn


class GraphedBackward:
    """Compute a loss and its gradients, through a CUDA graph if `model` is on a GPU.

    A graph is captured on the second consecutive call with the same `graph_key`, so that the first call is the
    warm-up that capture requires, and a key that changes on every call never pays for a capture.

    Args:
        model: The module whose parameters receive the gradients.
        compute_outputs: Maps input tensors to a tuple of tensors, of which the first is the scalar loss. It must
            not draw random numbers or synchronize with the GPU.
        use_graph: Whether a graph may be used. If False, every call runs eagerly.
    """

    def __init__(
        self, model: nn.Module, compute_outputs: Callable[..., tuple[Tensor, ...]], *, use_graph: bool = True
    ) -> None:
        self._parameters = list(model.parameters())  # Traversing the modules on every step costs 1% of a small one.
        self.compute_outputs = compute_outputs
        self.use_graph = use_graph

        self.graph: torch.cuda.CUDAGraph | None = None
        self._graph_key: Hashable = object()  # Unequal to every key that a caller can pass.
        self._static_inputs: tuple[Tensor, ...] = ()
        self._static_outputs: tuple[Tensor, ...] = ()

    def __call__(self, *inputs: Tensor, graph_key: Hashable = None) -> tuple[Tensor, ...]:
        """Run `compute_outputs(*inputs)`, and replace the gradients of the model with those of the loss.

        Args:
            *inputs: Tensors whose shapes are the same on every call.
            graph_key: The values other than tensors that `compute_outputs` reads. A graph holds them constant,
                so it is discarded when they change.

        Returns:
            The detached outputs. The next replay of the graph overwrites them.
        """
        device = self._parameters[0].device
        can_replay = device.type == "cuda" and self.use_graph and graph_key == self._graph_key
        if not can_replay:
            self._graph_key = graph_key
            self.graph = None
            return self._run_eagerly(inputs)

        if self.graph is None:
            self.graph = self._capture_graph(inputs, device)

        for static_input, current_input in zip(self._static_inputs, inputs):
            static_input.copy_(current_input)
        self.graph.replay()
        return self._static_outputs

    def _capture_graph(self, inputs: tuple[Tensor, ...], device: torch.device) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        self._static_inputs = tuple(tensor.clone() for tensor in inputs)

        stream = torch.cuda.Stream(device)
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            self._static_outputs = self._run_eagerly(self._static_inputs)
        return graph

    def _run_eagerly(self, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        for parameter in self._parameters:
            parameter.grad = None

        outputs = self.compute_outputs(*inputs)
        loss = outputs[0]
        loss.backward()
        return tuple(output.detach() for output in outputs)
