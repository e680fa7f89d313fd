from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor

from symderive.core.executors import run_each


class DiesAfterOne(Executor):
    submitted = 0

    def submit(self, work, job):
        future, self.submitted = Future(), self.submitted + 1
        if self.submitted == 1:
            future.set_result(work(job))
        else:
            future.set_exception(BrokenExecutor())
        return future


def test_every_executor_gives_the_same_results():
    with ThreadPoolExecutor(2) as threads:
        for executor in (None, threads, DiesAfterOne()):
            assert sorted(run_each(abs, [-3, 4, -5], executor)) == [(0, 3), (1, 4), (2, 5)]
