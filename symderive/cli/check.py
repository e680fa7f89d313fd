"""``symderive check``: documents in, findings out."""

from __future__ import annotations

import multiprocessing
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from symderive.api.folders import check_each, find_documents
from symderive.cli.outputs import as_json, emit, refuse_overwriting
from symderive.core.errors import InputError
from symderive.core.progress import progress
from symderive.documents.output.page import as_page
from symderive.documents.output.text import as_annotations, as_text
from symderive.documents.output.wording import summary
from symderive.documents.report import Report

# Under this much text, starting a second interpreter costs more than it saves.
_BYTES_FOR_EACH_PROCESS = 20_000


def _leave_interrupts_to_the_parent() -> None:
    import signal

    signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def _pool(files: list[Path], jobs: int | None) -> Iterator[Executor | None]:
    worthwhile = sum(each.stat().st_size for each in files if each.is_file())
    jobs = min(len(files), jobs or min(os.cpu_count() or 1, worthwhile // _BYTES_FOR_EACH_PROCESS))
    if jobs < 2:
        yield None
        return
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(jobs, context, _leave_interrupts_to_the_parent)
    try:
        yield pool
    finally:
        for worker in multiprocessing.active_children():
            worker.kill()
        pool.shutdown(cancel_futures=True)


def _laid_out(reports: list[Report], options: Namespace) -> str:
    if options.format == "json":
        return as_json({"reports": [each.to_dict() for each in reports]})
    if options.format == "html":
        return as_page(reports)
    return (as_annotations if options.format == "github" else as_text)(reports, options.reasons)


def check(options: Namespace) -> int:
    files = find_documents(options.paths, options.root)
    refuse_overwriting(options.output, list(files))
    with _pool(list(files), options.jobs) as pool, progress("Checking", len(files)) as advance:
        outcomes = check_each(files, pool, advance)
    reports = [each for each in outcomes if isinstance(each, Report)]
    refusals = [each for each in outcomes if isinstance(each, InputError)]
    if reports and not (refusals and options.output):
        emit(_laid_out(reports, options), options)
        if options.output:
            print(summary(reports), file=sys.stderr)
    for refusal in refusals[:-1]:
        print(f"symderive: {refusal}", file=sys.stderr)
    if refusals:
        raise refusals[-1]
    return any(report.refuted for report in reports)
