from collections.abc import Iterator

import pytest

from .engines import Spark, start_spark


@pytest.fixture(scope="session")
def spark(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Spark]:
    with start_spark(tmp_path_factory.mktemp("spark")) as started:
        yield started
