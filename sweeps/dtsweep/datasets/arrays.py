"""Importing `train-N.npz` and `test-N.npz`. Only a slice of one file is in memory at a time."""

import hashlib
import logging
import math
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

from dtcore.problems.any_shape import pack_rows
from dtcore.problems.arrays import UNSCORED, Arrays, as_rows
from dtsweep.datasets.array_shapes import ArrayFlags, Form, form_of
from dtsweep.store.catalog import Catalog, DataSet
from dtsweep.text.errors import UserError

NAMES = ("inputs", "targets", "scored")
NUMBERS_AT_ONCE = 2**21
MOST_CLASSES = 2**15
MOST_TOKENS = 2**24
"""All inputs are read and hashed as float32, which holds whole numbers up to this exactly."""
LEAST_MARKER = 99
"""The smallest target that is suspected of marking unscored positions."""

log = logging.getLogger(__name__)


def array_files(folder: Path) -> list[Path]:
    return sorted(f for f in folder.iterdir() if f.suffix.lower() == ".npz" and f.name[0] != ".")


def import_arrays(
    folder: Path, name: str, catalog: Catalog, scratch: Path, reading: ArrayFlags
) -> list[DataSet]:
    """Check and convert every file in `scratch`, and only then store them all."""
    files: dict[str, Path] = {}
    for file in array_files(folder):
        if not (named := re.fullmatch(r"(train|test)[-_](0*[1-9]\d{0,7})", file.stem.lower())):
            raise UserError(f"{file}: name it train-N.npz or test-N.npz, for a difficulty N >= 1.")
        if (other := files.setdefault(f"{named[1]}-{int(named[2])}", file)) != file:
            raise UserError(f"{file} and {other} have the same difficulty. Keep one of them.")
    ready: dict[DataSet, Path] = {}
    stored = catalog.array_parts(name)
    labels: set[int] = set()
    for part in sorted(files, key=lambda part: (part.startswith("test"), len(part), part)):
        (scratch / part).mkdir()
        unpacked = _ArrayFile.unpack(files[part], scratch / "unpacked", reading)
        added = unpacked.convert(name, part, scratch / part)
        labels |= unpacked.labels
        _check_same_form(files[part], added, first=[*ready, *stored, added][0])
        ready[added] = scratch / part
    if reading.classes is None and labels:
        _refuse_a_marker(folder, labels, max((other.classes for other in stored), default=0))
    catalog.move_in(ready)
    return list(ready)


def _check_same_form(file: Path, added: DataSet, first: DataSet) -> None:
    if (added.shape[0], len(added.shape)) != (first.shape[0], len(first.shape)):
        cause = f"an input has the shape {added.shape}, but in {first.part} it has {first.shape}"
        raise UserError(f"{file}: {cause}. All need the same channels and number of axes.")
    if _form_in_words(added) != _form_in_words(first):
        cause = f"it has {_form_in_words(added)}, but {first.part} has {_form_in_words(first)}"
        raise UserError(f"{file}: {cause}. All need one form.")


def _form_in_words(data: DataSet) -> str:
    inputs = "tokens" if data.vocabulary else "channels"
    target = "a class" if data.tolerance is None else f"a number within {data.tolerance:g}"
    shape = data.shape[1:] if data.target_shape is None else data.target_shape
    where = "at each position" if shape == data.shape[1:] else f"in {len(shape)} dimensions"
    return f"{inputs}, and {target} {where if shape else 'for each example'}"


def _refuse_a_marker(folder: Path, labels: set[int], known_classes: int) -> None:
    """Refuse a target far above all the others, such as 255, which may mark unscored positions."""
    *_, below, top = 0, *sorted(labels)
    if top >= max(known_classes, LEAST_MARKER) and below < top / 2:
        raise UserError(
            f"{folder}: one target is {top}, and the largest other is {below}. If {top} marks "
            f"positions that are not scored, add `--unscored {top}`. If there really are "
            f"{top + 1} classes, add `--classes {top + 1}`. Nothing was imported."
        )


@dataclass(frozen=True)
class _ArrayFile:
    """An .npz file whose arrays have been unpacked, so that they can be memory-mapped."""

    path: Path
    arrays: dict[str, Path]
    reading: ArrayFlags
    labels: set[int] = field(default_factory=set)
    """The scored targets that `convert` has seen."""

    @classmethod
    def unpack(cls, path: Path, into: Path, reading: ArrayFlags) -> "_ArrayFile":
        into.mkdir(exist_ok=True)
        try:
            with zipfile.ZipFile(path) as archive:
                members = {entry.removesuffix(".npy"): entry for entry in archive.namelist()}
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
            log.warning(f"{path}: left out {', '.join(others)}. Only {', '.join(NAMES)} are read.")
        return cls(path, {name: into / name for name in NAMES if name in members}, reading)

    def convert(self, name: str, part: str, folder: Path) -> DataSet:
        """Write the examples to `folder` as rows, with a hash of each input."""
        form = form_of(self.path, {key: self._open(key) for key in self.arrays}, self.reading)
        count, *shape = self._open("inputs").shape
        as_bytes = True
        vocabulary = 0
        for inputs, targets in self._slices(form):
            as_bytes &= bool((inputs == inputs.clip(0, 255).round()).all())
            vocabulary = max(vocabulary, int(inputs.max()) + 1) if form.tokens else 0
            if self.reading.tolerance is None:
                self.labels.update(np.flatnonzero(np.bincount(targets[targets >= 0])).tolist())
        classes = self.reading.classes or max(2, max(self.labels, default=0) + 1)
        fingerprint = hashlib.sha256(repr(shape).encode())
        if self.reading.tolerance is not None:
            fingerprint.update(repr(self.reading.tolerance).encode())
        hashes = bytearray()
        with (folder / "rows.npy").open("wb") as file:
            for inputs, targets in self._slices(form):
                if form.is_standard:
                    rows = as_rows(inputs, targets, as_bytes=as_bytes)
                else:
                    rows = pack_rows(inputs.astype(np.int32) if form.tokens else inputs, targets)
                if file.tell() == 0:
                    full_shape = (count, *rows.shape[1:])
                    header = {"descr": "|u1", "fortran_order": False, "shape": full_shape}
                    np.lib.format.write_array_header_1_0(file, header)
                file.write(rows.data)
                fingerprint.update(rows.data)
                for example in inputs:
                    hashes += hashlib.blake2b(example.data, digest_size=8).digest()
            file.flush()
            os.fsync(file.fileno())
        np.save(folder / "hashes.npy", np.frombuffer(hashes, "<u8"))
        return DataSet(
            name=name,
            problem=Arrays.name,
            part=part,
            examples=count,
            fingerprint=fingerprint.hexdigest()[:16],
            shape=(1, *shape) if form.tokens else tuple(shape),
            classes=classes,
            target_shape=None if form.is_standard else self._open("targets").shape[1:],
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
        channels_last = name == "inputs" and self.reading.channels == "last" and array.ndim > 1
        return np.moveaxis(array, -1, 1) if channels_last else array

    def _slices(self, form: Form) -> Iterator[tuple[NDArray[np.float32], NDArray[Any]]]:
        """Yield checked slices. The files are mapped anew for each, to free the previous pages."""
        count, *shape = self._open("inputs").shape
        step = max(1, NUMBERS_AT_ONCE // math.prod(shape))
        most = MOST_CLASSES if form.is_standard else MOST_TOKENS
        most = min(most, self.reading.classes or most)
        for start in range(0, count, step):
            raw = {name: np.array(self._open(name)[start : start + step]) for name in self.arrays}
            with np.errstate(over="ignore", invalid="ignore"):
                inputs = np.ascontiguousarray(raw["inputs"], np.float32) + np.float32(0)  # No -0.
                targets = raw["targets"].astype(float)
                scored = raw.get("scored", np.True_)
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
            cause = (
                f"a target is not a whole number from 0 to {most - 1:,}. For real numbers, add "
                "`--tolerance`. To leave a position out, use scored or `--unscored`"
            )
            self._refuse(start, counted & ~is_class, cause)
            yield inputs, np.where(counted, targets, UNSCORED).astype(np.int32)

    def _refuse(self, start: int, wrong: Any, cause: str) -> None:
        if wrong.any():
            example = start + np.argwhere(wrong)[0, 0]
            raise UserError(f"{self.path}: in example {example:,}, {cause}.")
