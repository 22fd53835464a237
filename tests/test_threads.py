import time
from itertools import count, islice

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from muonsight.runtime import threads
from muonsight.runtime.threads import Team, ordered_map, serial_blas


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
    for size, total, least in np.ndindex(5, 9, 3):
        with Team(size + 1) as team:
            parts = team.share(list, total, least + 1)
        assert [item for part in parts for item in part] == list(range(total))
        assert len(parts) == 1 or min(map(len, parts)) > least


@pytest.fixture(params=[1, 2, 5])
def thread_count(request, monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: request.param)
    return request.param


def test_results_come_in_order_and_an_endless_source_is_read_only_a_little_ahead(thread_count):
    def dawdle(number):
        time.sleep(number % 3 / 1000)
        return number % 7

    source = count()
    results = ordered_map(dawdle, source)
    assert list(islice(results, 50)) == [number % 7 for number in range(50)]
    results.close()
    assert next(source) <= 51 + 2 * thread_count
    assert list(ordered_map(dawdle, [])) == []


def test_a_sources_error_comes_after_the_results_before_it(thread_count):
    results = ordered_map(str, (6 // number for number in (3, 2, 0, 1)))
    assert list(islice(results, 2)) == ["2", "3"]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_a_team_maps_in_order_though_its_work_maps_too():
    with Team(3) as team:
        table = team.map(lambda a: team.map(lambda b: a * b, range(5)), range(7))
    np.testing.assert_array_equal(table, np.outer(range(7), range(5)))


def test_a_team_begins_nothing_after_an_error():
    begun = []

    def work(number):
        begun.append(number)
        time.sleep(0.002)
        return 1 / number

    with Team(2) as team, pytest.raises(ZeroDivisionError):
        team.map(work, range(1000))
    assert len(begun) < 500
