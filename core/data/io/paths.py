"""The file names of trajectory datasets."""

import re
from pathlib import Path

NETCDF_SUFFIXES = (".nc", ".nc4")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
FILE_SUFFIXES = (".h5", ".hdf5", ".npy", ".npz", ".mat", ".nc", ".csv")  # The usual ones, which pages list.
APEBENCH_SPLIT_SUFFIX = re.compile(r"_(train|valid|test)$")

TRAINING_WORD = re.compile(r"(?<![^_.\- ])train(?![^_.\- ])")
TRAJECTORY_COUNT_SUFFIX = re.compile(r"(?<=train)_\d+$")  # LPSDA pairs KS_train_512.h5 with KS_test.h5.
WORDS_BY_SPLIT = {"valid": ("valid", "val", "validation"), "test": ("test",)}


def find_metadata_file(path: Path) -> Path | None:
    """Return APEBench's .json file for the .npy file `path`, or None. That of a_train.npy may be a.json."""
    if path.suffix.lower() != ".npy":
        return None

    for stem in (path.stem, APEBENCH_SPLIT_SUFFIX.sub("", path.stem)):
        candidate = path.with_name(f"{stem}.json")
        if candidate.is_file():
            return candidate
    return None


def is_training_file(path: Path) -> bool:
    """Return whether the name of `path` has the word "train", as that of a file with sibling split files has."""
    return TRAINING_WORD.search(path.stem) is not None


def find_sibling_files(path: Path) -> dict[str, Path]:
    """Return the files that hold the other splits of the training file `path`, such as a_test.h5 for a_train.h5."""
    if not is_training_file(path):
        return {}

    sibling_paths: dict[str, Path] = {}
    for stem in (path.stem, TRAJECTORY_COUNT_SUFFIX.sub("", path.stem)):
        for split, words in WORDS_BY_SPLIT.items():
            for word in words:
                candidate = path.with_stem(TRAINING_WORD.sub(word, stem))
                if candidate.is_file():
                    sibling_paths.setdefault(split, candidate)
    return sibling_paths


def find_dataset_files(path: Path, *, include_siblings: bool = True) -> list[Path]:
    """Return all files that reading `path` involves: `path` itself, its sibling split files, and their metadata."""
    paths = [path]
    if include_siblings:
        paths.extend(find_sibling_files(path).values())

    metadata_paths = [find_metadata_file(data_path) for data_path in paths]
    paths.extend(metadata_path for metadata_path in metadata_paths if metadata_path is not None)
    return list(dict.fromkeys(paths))
