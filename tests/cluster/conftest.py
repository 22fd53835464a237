import pytest


# One for each test, so that no test waits for the worker that an earlier one killed to restart.
@pytest.fixture
def client():
    """Two worker processes on this machine. One that dies is started again."""
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address="127.0.0.1:0",  # or it would still take port 8787
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client
