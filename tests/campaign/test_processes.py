import json
import os
import signal
import sys

import psutil
import pytest
import torch

import tdgs_pipeline as tdgs
from tdgs_pipeline.campaign import pipeline, tasks
from tdgs_pipeline.sweep.workers import default_jobs

forks = pytest.mark.skipif(sys.platform != "linux", reason="only forked workers inherit a patch")


def good(campaign):
    return [(result.shot, result.good) for result in campaign.results]


@pytest.fixture(scope="module")
def expected(many_shots):
    return good(tdgs.clean_files(many_shots, jobs=1))


def test_default_jobs_follow_the_threads_that_are_allowed(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 6)
    assert [default_jobs(100, "cpu"), default_jobs(2, "cpu"), default_jobs(100, "cuda")] == [6, 1, 1]


@forks
def test_workers_have_one_thread_also_after_this_process_used_several(shots, monkeypatch):
    def clean(*arguments, **options):
        assert torch.ones(1 << 20).sum() and torch.get_num_threads() == 1
        return tdgs.clean(*arguments, **options)

    monkeypatch.setattr(tasks, "clean", clean)
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        torch.ones(1 << 20).sum()
        assert tdgs.clean_files(shots, jobs=2).failures == []
    finally:
        torch.set_num_threads(threads)


@forks
def test_a_file_that_kills_its_worker_fails_alone(many_shots, expected, monkeypatch):
    def clean(shot, *arguments, **options):
        if shot.id == "1013":
            os.kill(os.getpid(), signal.SIGKILL)
        return tdgs.clean(shot, *arguments, **options)

    monkeypatch.setattr(tasks, "clean", clean)
    campaign = tdgs.clean_files(many_shots, jobs=2)
    assert good(campaign) == expected[:13] + expected[14:]
    assert [failure.split(",")[0] for failure in campaign.failures] == [
        f"{many_shots / '1013.h5'}: the worker of /signals died"
    ]


def test_a_killed_run_leaves_no_worker_and_resumes(stalled_clean, many_shots, expected, out, csv_rows):
    run = stalled_clean(many_shots, "--out", out, "--jobs", 2)
    workers = psutil.Process(run.pid).children()
    run.kill()
    run.communicate()  # The pipe closes when the last worker has ended.
    assert len(workers) >= 2
    campaign = tdgs.clean_files(many_shots, out=out)
    assert 0 < campaign.resumed < 30
    assert good(campaign) == expected
    assert [(result.shot, result.good) for result in map(tdgs.read_result, sorted(out.glob("results/*")))] == expected
    assert len(csv_rows()) == 30 * 8
    assert not list(out.rglob("*.partial"))


def test_overlapping_runs_share_one_folder(start_clean, many_shots, out, csv_rows):
    files = sorted(many_shots.iterdir())
    runs = [start_clean(*part, "--out", out, "--jobs", 1) for part in (files[:8], files[:12][::-1])]
    assert [run.wait() for run in runs] == [0, 0]
    assert [row["shot"] for row in csv_rows()[::8]] == [file.stem for file in files[:12]]


def test_a_cluster_agrees_despite_a_killed_worker_and_a_corrupt_file(
    start, wait_until, many_shots, expected, tmp_path, out, csv_rows, monkeypatch
):
    distributed = pytest.importorskip("distributed")
    listing = tmp_path / "scheduler.json"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", listing)
    start("-m", "dask", "scheduler", "--port", 0, *local)
    flags = ("--nthreads", 1, "--no-nanny", "--local-directory", tmp_path)
    workers = [start("-m", "dask", "worker", *flags, *local) for _ in range(2)]
    wait_until(lambda: listing.exists() and listing.read_text().rstrip().endswith("}"))
    address = json.loads(listing.read_text())["address"]
    with distributed.Client(address) as client:
        client.wait_for_workers(2, timeout=120)
    monkeypatch.chdir(tmp_path)  # The workers have another working folder.
    (tmp_path / "bad.h5").write_text("not HDF5")
    monkeypatch.setattr(pipeline, "COMMIT_INTERVAL_S", 0)
    results = []

    def each(outcome, campaign):
        results.extend((result.shot, result.good) for result in outcome.results)
        if campaign.done == 10:
            workers[0].kill()

    campaign = tdgs.clean_files(["bad.h5", many_shots], out="out", scheduler=address, each=each)
    assert results == expected
    assert [failure.split(":")[0] for failure in campaign.failures] == [str(tmp_path / "bad.h5")]
    assert len(csv_rows()) == 30 * 8


@pytest.mark.parametrize("address", ["", "127.0.0.1", "http://127.0.0.1:port"])
def test_a_malformed_scheduler_address_is_a_wrong_call(tdgs_command, shots, address):
    pytest.importorskip("distributed")
    done = tdgs_command("clean", shots, "--scheduler", address)
    assert (done.status, len(done.err.splitlines())) == (2, 1)
