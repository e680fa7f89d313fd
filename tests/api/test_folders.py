import os
import threading
from pathlib import Path

import pytest

import symderive as sd


@pytest.fixture
def folder(tmp_path):
    for n in range(2, 10):
        slope = n + (n % 3 == 0)
        (tmp_path / f"{n}.md").write_text(rf"$$\frac{{d}}{{dx}} x^{n} = {slope} x^{n - 1}$$")
    (tmp_path / ".hidden").mkdir()
    (tmp_path / ".hidden" / "skipped.md").write_text("$$1 = 2$$")
    (tmp_path / "picture.png").write_bytes(b"\0")
    return tmp_path


def test_a_folder_is_checked_in_order(folder):
    refuted = {Path(each.path).name: len(each.refuted) for each in sd.check_documents(folder)}
    assert list(refuted.items()) == [(f"{n}.md", n % 3 == 0) for n in range(2, 10)]


def test_a_folder_with_no_document_is_refused(tmp_path):
    with pytest.raises(sd.InputError, match="holds no document"):
        sd.check_documents(tmp_path)


def test_a_cluster_that_loses_a_worker_gives_the_same_reports(folder):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        executor, victim = client.get_executor(), next(iter(client.run(os.getpid).values()))
        submit, killed = executor.submit, threading.Event()

        def kill_once(_):
            if not killed.is_set():
                killed.set()
                os.kill(victim, 9)

        def submit_then_kill(*arguments):
            future = submit(*arguments)
            future.add_done_callback(kill_once)
            return future

        executor.submit = submit_then_kill
        reports = sd.check_documents(folder, executor=executor)
    assert killed.is_set()
    assert reports == sd.check_documents(folder)


def test_an_input_may_reach_across_the_folder_that_was_named(tmp_path):
    (tmp_path / "week").mkdir()
    (tmp_path / "macros.tex").write_text(r"\newcommand{\two}{2}")
    (tmp_path / "week" / "one.tex").write_text(r"\input{../macros} \[ 1 + 1 = \two \]")
    assert [step.status for step in sd.check_documents(tmp_path)[1].steps] == ["proved"]
