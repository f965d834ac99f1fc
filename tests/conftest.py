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


@pytest.fixture(scope="session", autouse=True)
def _compile_cuda_sources_too():
    """Without a GPU, every kernel that a test builds in this process also goes through NVRTC."""
    if gpu_present():
        yield
        return
    from partonic_kernels.backends import nvrtc
    from partonic_kernels.backends.cpu import CpuBackend
    from partonic_kernels.backends.cuda import CudaBackend

    compile_for_cpu = CpuBackend.compile

    def compile_for_both(self, kernel):
        nvrtc.cubin(CudaBackend.render(kernel).source, "sm_90")
        return compile_for_cpu(self, kernel)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CpuBackend, "compile", compile_for_both)
        yield
