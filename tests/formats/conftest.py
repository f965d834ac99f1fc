import pytest
from distributed import Client

from partonic.cluster import local_cluster


@pytest.fixture(scope="session")
def client(device):
    with local_cluster(device, workers=1) as cluster, Client(cluster, set_as_default=False) as client:
        yield client
