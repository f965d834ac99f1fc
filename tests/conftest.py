import pytest
from hypothesis import settings

from partonic_kernels.backends import get_backend, gpu_present

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not gpu_present():
        pytest.skip("no GPU")
    return request.param


@pytest.fixture(scope="session")
def backend(device):
    return get_backend(device)
