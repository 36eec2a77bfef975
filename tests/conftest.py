import gc

import pytest

import plainbayes as pb

# Compiling makes millions of objects, and the collector would spend much of its time on them.
gc.set_threshold(100_000, 50, 100)


@pytest.fixture
def airline():
    return pb.example("airline")


@pytest.fixture
def gaussian():
    return pb.example("gaussian")
