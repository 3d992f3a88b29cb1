from uavloc.runtime.tasks import finish, together
from uavloc.runtime.threads import thread_pool


def counting(steps):
    yield from [2.0] * steps
    return steps


def test_tasks_give_the_same_results_and_work_on_threads():
    with thread_pool(3) as pool:
        for mapper in (map, pool.map):
            assert finish(together(map(counting, [3, 0, 1]), mapper)) == [3, 0, 1]
            assert sum(together(map(counting, [3, 0, 1]), mapper)) == 8


def test_without_threads_every_step_can_be_paused():
    assert list(together(map(counting, [2, 1]))) == [2, 2, 2]
