"""farout under concurrent callers, after a fork, and with nowhere to cache kernels."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import farout

VALUES = np.random.default_rng(0).normal(size=(6000, 4))
METHODS = ["auto", "knn", "lof", "iforest"]


def top_rows(method):
    return farout.find(VALUES, 10, method).rows.tolist()


def test_concurrent_callers_get_the_same_answers():
    expected = [top_rows(method) for method in METHODS]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(top_rows, 3 * METHODS)) == 3 * expected


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_the_same_answers():
    expected = [top_rows(method) for method in METHODS]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(top_rows, METHODS).get(timeout=300) == expected


def test_kernels_run_where_no_cache_folder_is_writable():
    script = """
from numba.core.caching import _CacheLocator

def refuse(self):
    raise PermissionError

_CacheLocator.ensure_cache_path = refuse
import numpy as np
from farout.runtime.progress import always_speak
from farout.table.summary import summarise
always_speak.set(True)
print(summarise(np.array([[1.0], [3.0]])).mean)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "[2.]\n"
    assert "NUMBA_CACHE_DIR" in done.stderr
