import pytest


@pytest.fixture(autouse=True)
def require_gpu():
    from core.utils.devices import list_usable_gpus

    if not list_usable_gpus():
        pytest.skip("requires a CUDA GPU")
