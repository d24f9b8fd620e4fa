import pytest

import samebits.torch as sbt


@pytest.fixture(autouse=True)
def _on_the_cpu():
    sbt.use("cpu")
    yield
    sbt.use("cpu")
