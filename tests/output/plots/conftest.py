import pytest


@pytest.fixture
def drawn():
    """The artists of a figure or a panel that were drawn under one name."""
    return lambda where, name: where.findobj(lambda artist: artist.get_gid() == name)
