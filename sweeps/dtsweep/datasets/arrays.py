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
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dtcore.problems.arrays import UNSCORED, Arrays, as_rows
from dtsweep.datasets.catalog import Catalog, DataSet
from dtsweep.errors import UserError

NAMES = ("inputs", "targets", "scored")
NUMBERS_AT_ONCE = 2**21
MOST_CLASSES = 2**15
LEAST_MARKER = 99

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reading:
    """What the user says of files that could be read in two ways."""

    channels: Literal["first", "last"] | None = None
    unscored: int | None = None
    """The target that marks a position which does not count."""
    classes: int | None = None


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
        ready[added] = target
    if reading.classes is None:
        _refuse_a_marker(folder, labels, max((each.classes for each in known), default=0))
    catalog.adopt(ready)
    return list(ready)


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
        count, *shape = self._shape()
        as_bytes = True
        for inputs, targets in self._slices():
            as_bytes &= bool((inputs == inputs.clip(0, 255).round()).all())
            self.labels.update(np.flatnonzero(np.bincount(targets[targets >= 0])).tolist())
        classes = self.reading.classes or max(2, max(self.labels) + 1)
        whole, hashes = hashlib.sha256(repr(shape).encode()), bytearray()
        with (folder / "rows.npy").open("wb") as file:
            for inputs, targets in self._slices():
                rows = as_rows(inputs, targets, as_bytes=as_bytes)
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
            shape=tuple(shape),
            classes=classes,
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

    def _shape(self) -> tuple[int, ...]:
        shapes = {name: self._open(name).shape for name in self.arrays}
        inputs, targets = shapes["inputs"], shapes["targets"]
        found = f"{self.path}: inputs has the shape {inputs}, and targets {targets}."
        if len(targets) not in (2, 3):
            raise UserError(f"{found} Targets are [examples, *positions], on a line or a grid.")
        if inputs[:1] + inputs[2:] != targets:
            hint = " Add the channels' axis with inputs[:, None]." * (inputs == targets)
            hint += " If the channels are the last axis, add `--channels last`." * (
                inputs[:-1] == targets
            )
            raise UserError(f"{found} Inputs are [examples, channels, *positions].{hint}")
        if inputs[:-1] == targets and inputs[1] > 1 and not self.reading.channels:
            cause = "The channels could be axis 1, or the last axis."
            raise UserError(
                f"{found} {cause} Say which, with `--channels first` or `--channels last`."
            )
        if shapes.get("scored", targets) != targets:
            cause = f"scored has the shape {shapes['scored']}, and needs that of targets, {targets}"
            raise UserError(f"{self.path}: {cause}.")
        if 0 in inputs:
            raise UserError(f"{found} It is empty.")
        return inputs

    def _slices(self) -> Iterator[tuple[NDArray[np.float32], NDArray[np.int16]]]:
        """The files are mapped anew for each, so that the pages of the last are let go."""
        count, size = len(whole := self._open("inputs")), whole[0].size
        most = self.reading.classes or MOST_CLASSES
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
            wanted = f"a whole number from 0 to {most - 1:,}"
            wanted += ". To leave a position out, use scored or `--unscored`"
            self._refuse(start, counted & ~is_class, f"a target is not {wanted}")
            self._refuse(start, ~counted.reshape(len(counted), -1).any(1), "no position is scored")
            yield inputs, np.where(counted, targets, UNSCORED).astype(np.int16)

    def _refuse(self, start: int, wrong: Any, cause: str) -> None:
        if wrong.any():
            raise UserError(
                f"{self.path}: in example {start + np.argwhere(wrong)[0, 0]:,}, {cause}."
            )
