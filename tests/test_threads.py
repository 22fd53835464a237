import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from muonsight.threads import Team, serial_blas


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_is_serial_until_the_last_of_two_overlapping_jobs_ends():
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with serial_blas:
            with serial_blas:
                pass
            assert blas_threads() <= {1}
        assert blas_threads() == before


def test_a_team_shares_out_every_item_once():
    for size, count, least in np.ndindex(5, 9, 3):
        with Team(size + 1) as team:
            parts = team.share(list, count, least + 1)
        assert [item for part in parts for item in part] == list(range(count))
        assert len(parts) == 1 or min(map(len, parts)) > least
