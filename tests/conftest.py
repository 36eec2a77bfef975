import pytest

import plainbayes as pb


@pytest.fixture
def airline():
    return pb.example("airline")


@pytest.fixture
def gaussian():
    return pb.example("gaussian")
