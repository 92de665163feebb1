import numpy as np
import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(scope="session", params=["numpy", "cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def place(request):
    """Moves an array to each backend in turn. Tensors on the CPU run the code that a GPU runs."""
    if request.param == "numpy":
        return np.asarray
    return lambda array: torch.tensor(array, device=request.param)
