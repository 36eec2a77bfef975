import gc
import os

import pytest

import plainbayes as pb

# Compiling makes millions of objects, and the collector would spend much of its time on them.
gc.set_threshold(100_000, 50, 100)

# For the workers and their children. Otherwise glibc gives every large array's pages back and
# faults them in again, and OpenBLAS's idle threads spin on the cores that other workers need.
_MALLOC = {"mmap_threshold": 2**25, "trim_threshold": 2**28, "top_pad": 2**24, "hugetlb": 1}
os.environ.setdefault(
    "GLIBC_TUNABLES", ":".join(f"glibc.malloc.{name}={x}" for name, x in _MALLOC.items())
)
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


def pytest_addoption(parser):
    parser.addoption(
        "--every-world",
        action="store_true",
        help="take every family with every kind of term through test_contract.py's journey",
    )


@pytest.fixture
def airline():
    return pb.example("airline")


@pytest.fixture
def gaussian():
    return pb.example("gaussian")
