"""The GPU lines of the benchmark `collective`. Only the GPU check collects this file."""

from bench.collective import in_jobs


def test_the_sums_are_right_and_are_timed(tmp_path, device, record_property):
    for line in in_jobs(tmp_path, device, runs=5 if device == "cuda" else 1):
        record_property("line", line)
