import pytest

from farout.table.load import load_table
from farout.table.model import ReadOptions


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and load it."""

    def read(content, name="table.csv", like=None, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_table(path, ReadOptions(**options), like)

    return read
