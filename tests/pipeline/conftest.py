import pytest
from distributed import Client

from partonic.cluster import local_cluster


@pytest.fixture(scope="session")
def client(device):
    """Two worker processes, which most tests share. With one GPU, both are on that card."""
    with local_cluster(device, workers=2) as cluster, Client(cluster, set_as_default=False) as client:
        yield client
