import pytest
import torch

import core
from core import registry
from core.utils.devices import resolve_device

CPU = torch.device("cpu")


@pytest.fixture
def mock_gpus(monkeypatch):
    def install(capabilities, *, has_current_driver=True):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: has_current_driver)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "sm_120", "compute_120"])

    return install


def test_resolve_device_ignores_gpu_with_old_driver(mock_gpus):
    mock_gpus([(9, 0)], has_current_driver=False)

    assert resolve_device("auto") == CPU
    with pytest.raises(core.InputError, match="'cuda' is not available"):
        resolve_device("cuda")


def test_resolve_device_skips_gpu_without_kernels(mock_gpus):
    mock_gpus([(6, 1), (8, 6)])

    assert resolve_device("auto") == torch.device("cuda:1")
    with pytest.raises(core.InputError, match="'cuda:0' is not available"):
        resolve_device("cuda:0")


def test_resolve_device_auto_requires_benefit(mock_gpus):
    mock_gpus([(9, 0)])

    assert resolve_device("auto", benefits_from_gpu=False) == CPU
    assert resolve_device("cuda", benefits_from_gpu=False) == torch.device("cuda:0")


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("fit", {}, "cpu"),
        ("fit", {"device": "cuda"}, "cuda"),
        ("fit", {"recipe": "paper"}, "auto"),
        ("train", {}, "auto"),
        ("train", {"model": "tied-fno"}, "cpu"),
    ],
)
def test_get_device_name(kind, values, expected):
    spec = registry.load_task_spec(kind)

    assert spec.get_device_name(spec.settings_class(**values)) == expected
