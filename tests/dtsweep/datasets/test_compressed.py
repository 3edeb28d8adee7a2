import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pytest

from dtsweep.datasets.compressed import zstd
from tests.project import HEADER, puzzle_lines

PUZZLES = "\n".join([HEADER, *puzzle_lines(60)]).encode()
TEXT = " ".join(map(str, range(3000))).encode()


def zipped(content, names=("inner", "__MACOSX/._inner")):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return file.getvalue()


PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
every_kind = pytest.mark.parametrize("pack", [*PACKERS.values(), zipped], ids=[*PACKERS, "zip"])
both = pytest.mark.parametrize("content", [PUZZLES, TEXT], ids=["puzzles", "text"])


def imported(project, content, name, *flags):
    (project.root / "file").write_bytes(content)
    return project.cli("data", "import", "file", "--name", name, *flags)


@both
@every_kind
def test_a_packed_file_is_stored_as_the_plain_one_is(project, pack, content):
    flags = ["--problem=text"] if content is TEXT else []
    assert imported(project, content, "a", *flags).status == 0
    assert imported(project, pack(content), "b", *flags).status == 0
    plain, packed = (np.load(*project.root.glob(f"data/{name}/*/rows.npy")) for name in "ab")
    np.testing.assert_array_equal(packed, plain)
    assert len(plain) in (60, len(TEXT))


@both
@every_kind
def test_a_file_that_is_cut_short_is_refused(project, pack, content):
    ran = imported(project, pack(content)[:-5], "a")
    assert (ran.status, "cut short" in ran.err, project.json("data", "list")) == (2, True, [])


def test_a_zip_of_several_files_is_refused(project):
    assert "holds 2 files" in imported(project, zipped(TEXT, "ab"), "a").err


def test_a_text_that_only_starts_like_a_zip_is_a_text(project):
    start = b"PK is a name. "
    ran = imported(project, start + TEXT, "a", "--problem=text")
    assert f"Imported {len(start + TEXT):,} bytes" in ran.out


@pytest.mark.parametrize("text", [b"BZh is how it begins.", b"BZh9 and on"])
def test_a_text_may_begin_like_a_packed_file(project, text):
    (project.root / "book.txt").write_bytes(text)
    assert (
        f"Imported {len(text)} bytes"
        in project.cli("data", "import", "book.txt", "--problem=text", "--name=b").out
    )
