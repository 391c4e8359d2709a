from contextlib import closing

import pytest

from stuart.index.index import Index
from stuart.layout import Layout


@pytest.fixture
def index(tmp_path):
    with closing(Index(Layout(tmp_path))) as opened:
        yield opened
