"""Importing `train-N.npz` and `test-N.npz`. Only a slice of one file is in memory at a time."""

import hashlib
import logging
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtcore.problems.arrays import UNSCORED, Arrays, as_rows
from dtcore.problems.free_rows import packed as free_rows
from dtsweep.datasets.array_shapes import Form, Reading, form_of
from dtsweep.store.catalog import Catalog, DataSet
from dtsweep.text.errors import UserError

NAMES = ("inputs", "targets", "scored")
NUMBERS_AT_ONCE = 2**21
MOST_CLASSES = 2**15
MOST_TOKENS = 2**24
"""Whole numbers up to this are exact in float32, as which all inputs are read and hashed."""
LEAST_MARKER = 99

log = logging.getLogger(__name__)


def array_files(folder: Path) -> list[Path]:
    return sorted(f for f in folder.iterdir() if f.suffix.lower() == ".npz" and f.name[0] != ".")


def import_arrays(
    folder: Path, name: str, catalog: Catalog, scratch: Path, reading: Reading
) -> list[DataSet]:
    """Every file is checked and converted in `scratch` before any is stored."""
    files: dict[str, Path] = {}
    for file in array_files(folder):
        if not (named := re.fullmatch(r"(train|test)[-_](0*[1-9]\d{0,7})", file.stem.lower())):
            raise UserError(
                f"{file}: name it train-N.npz or test-N.npz, with a difficulty N from 1."
            )
        if (other := files.setdefault(f"{named[1]}-{int(named[2])}", file)) != file:
            raise UserError(f"{file} and {other} have one difficulty. Keep one of them.")
    ready: dict[DataSet, Path] = {}
    known, labels = catalog.array_parts(name), set[int]()
    for part in sorted(files, key=lambda part: (part[1] == "e", len(part), part)):
        (target := scratch / part).mkdir()
        unpacked = _File.unpacked(files[part], scratch / "unpacked", reading)
        added = unpacked.convert(name, part, target)
        labels |= unpacked.labels
        first = [*ready, *known, added][0]
        if (added.shape[0], len(added.shape)) != (first.shape[0], len(first.shape)):
            cause = f"an input has the shape {added.shape}, but those of {first.part} {first.shape}"
            raise UserError(
                f"{files[part]}: {cause}. All need the same channels and number of axes."
            )
        if _kind(added) != _kind(first):
            cause = f"it has {_kind(added)}, but {first.part} has {_kind(first)}"
            raise UserError(f"{files[part]}: {cause}. All need one form.")
        ready[added] = target
    if reading.classes is None and labels:
        _refuse_a_marker(folder, labels, max((each.classes for each in known), default=0))
    catalog.adopt(ready)
    return list(ready)


def _kind(part: DataSet) -> str:
    inputs = "tokens" if part.vocabulary else "channels"
    each = "a class" if part.tolerance is None else f"a number within {part.tolerance:g}"
    shape = part.shape[1:] if part.target_shape is None else part.target_shape
    where = "at each position" if shape == part.shape[1:] else f"in {len(shape)} dimensions"
    return f"{inputs}, and {each} {where if shape else 'for each example'}"


def _refuse_a_marker(folder: Path, labels: set[int], known_classes: int) -> None:
    """A target far above all the others, as 255 often is, may mean that it does not count."""
    *_, below, top = 0, *sorted(labels)
    if top >= max(known_classes, LEAST_MARKER) and below < top / 2:
        raise UserError(
            f"{folder}: one target is {top}, and the largest other is {below}. If {top} marks "
            f"positions that are not scored, add `--unscored {top}`. If there really are "
            f"{top + 1} classes, add `--classes {top + 1}`. Nothing was imported."
        )


@dataclass(frozen=True)
class _File:
    path: Path
    arrays: dict[str, Path]
    reading: Reading
    labels: set[int] = field(default_factory=set)
    """The scored targets that `convert` has met."""

    @classmethod
    def unpacked(cls, path: Path, into: Path, reading: Reading) -> "_File":
        into.mkdir(exist_ok=True)
        try:
            with zipfile.ZipFile(path) as archive:
                members = {each.removesuffix(".npy"): each for each in archive.namelist()}
                for name in (name for name in NAMES if name in members):
                    with archive.open(members[name]) as packed, (into / name).open("wb") as file:
                        shutil.copyfileobj(packed, file)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise UserError(f"{path} is damaged, or not from numpy.savez: {error}.") from None
        if missing := [name for name in NAMES[:2] if name not in members]:
            way_out = "Save it as numpy.savez(file, inputs=..., targets=...)."
            has = ", ".join(members) or "nothing"
            raise UserError(f'{path} has no array "{missing[0]}". It has {has}. {way_out}')
        if others := sorted(members.keys() - set(NAMES)):
            log.warning(
                "%s: left out %s. Only %s are read.", path, ", ".join(others), ", ".join(NAMES)
            )
        return cls(path, {name: into / name for name in NAMES if name in members}, reading)

    def convert(self, name: str, part: str, folder: Path) -> DataSet:
        form = form_of(self.path, {each: self._open(each) for each in self.arrays}, self.reading)
        count, *shape = self._open("inputs").shape
        as_bytes, vocabulary = True, 0
        for inputs, targets in self._slices(form):
            as_bytes &= bool((inputs == inputs.clip(0, 255).round()).all())
            vocabulary = max(vocabulary, int(inputs.max()) + 1) if form.tokens else 0
            if self.reading.tolerance is None:
                self.labels.update(np.flatnonzero(np.bincount(targets[targets >= 0])).tolist())
        classes = self.reading.classes or max(2, max(self.labels, default=0) + 1)
        whole, hashes = hashlib.sha256(repr(shape).encode()), bytearray()
        whole.update(
            b"" if self.reading.tolerance is None else repr(self.reading.tolerance).encode()
        )
        with (folder / "rows.npy").open("wb") as file:
            for inputs, targets in self._slices(form):
                if form.is_usual:
                    rows = as_rows(inputs, targets, as_bytes=as_bytes)
                else:
                    rows = free_rows(inputs.astype(np.int32) if form.tokens else inputs, targets)
                if not hashes:
                    header = {
                        "descr": "|u1",
                        "fortran_order": False,
                        "shape": (count, *rows.shape[1:]),
                    }
                    np.lib.format.write_array_header_1_0(file, header)
                file.write(rows.data)
                whole.update(rows.data)
                hashes += b"".join(
                    hashlib.blake2b(each.data, digest_size=8).digest() for each in inputs
                )
            file.flush()
            os.fsync(file.fileno())
        np.save(folder / "hashes.npy", np.frombuffer(hashes, "<u8"))
        return DataSet(
            name=name,
            problem=Arrays.name,
            part=part,
            examples=count,
            fingerprint=whole.hexdigest()[:16],
            shape=(1, *shape) if form.tokens else tuple(shape),
            classes=classes,
            target_shape=None if form.is_usual else self._open("targets").shape[1:],
            vocabulary=vocabulary or None,
            tolerance=self.reading.tolerance,
        )

    def _open(self, name: str) -> NDArray[Any]:
        try:
            array: NDArray[Any] = np.lib.format.open_memmap(self.arrays[name], "r")
        except ValueError as error:
            pickled = "holds pickled Python objects, as a ragged list does. Save plain numbers"
            cause = pickled if "Python objects" in str(error) else f"is damaged: {error}"
            raise UserError(f"{self.path}: {name} {cause}.") from None
        if array.dtype.kind not in "biuf":
            raise UserError(f"{self.path}: {name} has the type {array.dtype}. Use real numbers.")
        moves = name == "inputs" and self.reading.channels == "last" and array.ndim > 1
        return np.moveaxis(array, -1, 1) if moves else array

    def _slices(self, form: Form) -> Iterator[tuple[NDArray[np.float32], NDArray[Any]]]:
        """The files are mapped anew for each, so that the pages of the last are let go."""
        count, size = len(whole := self._open("inputs")), whole[0].size
        most = MOST_CLASSES if form.is_usual else MOST_TOKENS
        most = min(most, self.reading.classes or most)
        for start in range(0, count, step := max(1, NUMBERS_AT_ONCE // size)):
            own = {name: np.array(self._open(name)[start : start + step]) for name in self.arrays}
            with np.errstate(over="ignore", invalid="ignore"):
                inputs = np.ascontiguousarray(own["inputs"], np.float32) + np.float32(0)  # No -0.
                targets, scored = own["targets"].astype(float), own.get("scored", np.True_)
                counted = (scored != 0) & (targets != self.reading.unscored)
                is_class = (targets % 1 == 0) & (targets >= 0) & (targets < most)
            self._refuse(start, ~np.isfinite(inputs), "inputs has a NaN, or an infinity in float32")
            self._refuse(start, (scored != 0) & (scored != 1), "scored is neither true nor false")
            self._refuse(start, counted & np.isnan(targets), "targets has a NaN")
            self._refuse(start, ~counted.reshape(len(counted), -1).any(1), "no position is scored")
            if form.tokens:
                is_token = (inputs % 1 == 0) & (inputs >= 0) & (inputs < MOST_TOKENS)
                self._refuse(start, ~is_token, "a token is not a whole number from 0 to 16 million")
            if self.reading.tolerance is not None:
                self._refuse(start, counted & np.isinf(targets), "targets has an infinity")
                yield inputs, np.where(counted, targets, np.nan).astype(np.float32)
                continue
            wanted = f"a whole number from 0 to {most - 1:,}. For real numbers, add `--tolerance`"
            wanted += ". To leave a position out, use scored or `--unscored`"
            self._refuse(start, counted & ~is_class, f"a target is not {wanted}")
            yield inputs, np.where(counted, targets, UNSCORED).astype(np.int32)

    def _refuse(self, start: int, wrong: Any, cause: str) -> None:
        if wrong.any():
            raise UserError(
                f"{self.path}: in example {start + np.argwhere(wrong)[0, 0]:,}, {cause}."
            )
