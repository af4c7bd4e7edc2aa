import lzma

import pytest

import verify
from verify.files import checking


@pytest.fixture
def packed(tmp_path):
    text = verify.prove("threshold", verify.problem([[2]])).to_json()
    path = tmp_path / "certificate.json.xz"
    path.write_bytes(lzma.compress(text.encode()))
    return path


def test_a_packed_certificate_is_found_and_checked(packed):
    assert checking.certificate_files([packed.parent]) == [packed]
    assert verify.check(packed).holds


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:100],
        lambda data: data[:-1],
        lambda data: b"{}" + data,
        lambda data: data + lzma.compress(b"what xz would show, and a check would not read"),
    ],
)
def test_a_damaged_one_is_refused(packed, damage):
    packed.write_bytes(damage(packed.read_bytes()))
    with pytest.raises(verify.InputError):
        verify.check(packed)


def test_the_limit_is_on_the_unpacked_size(packed, monkeypatch):
    monkeypatch.setattr(checking, "MAX_BYTES", 1 << 20)
    packed.write_bytes(lzma.compress(b" " * (2 << 20), preset=0))
    with pytest.raises(verify.InputError, match="limit of 1 MB"):
        verify.check(packed)


def test_a_plain_file_has_the_same_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(checking, "MAX_BYTES", 1)
    (path := tmp_path / "certificate.json").write_text("{}")
    with pytest.raises(verify.InputError, match="larger than the limit"):
        verify.check(path)


def test_what_holds_no_certificate_is_refused(tmp_path):
    with pytest.raises(verify.InputError, match="no such file"):
        verify.check(tmp_path / "missing.json")
    with pytest.raises(verify.InputError, match="not a list"):
        verify.check([])
    with pytest.raises(verify.InputError):
        checking.certificate_files([tmp_path])
