"""NumPy and the safetensors package as the other side of the file tests. It needs those two and ml_dtypes.

peers.py write          writes the files in data/, which the tests read
peers.py check FOLDER   reads the files that the tests wrote, in build/tests/files/written
"""

import sys
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import safetensors.numpy

INTEGERS = ["uint8", "int8", "uint16", "int16", "int32", "int64"]
FLOATS = ["float16", "float32", "float64"]
NAME = "größe/重み 🐈"
COUNTING = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def six(name):
    """The same as `six<T>()` in formats.cpp."""
    if name == "bool":
        values = [False, True, True, False, False, True]
    elif "int" in name:
        values = [0, 1, 2, 100, np.iinfo(name).min, np.iinfo(name).max]
    else:
        values = [0, 1, -2.5, 0.15625, 96, -np.inf]
    return np.array(values, ml_dtypes.bfloat16 if name == "bfloat16" else name).reshape(2, 3)


def arrays():
    """What both sides put in an archive."""
    others = {"scalar": np.array(2.5), "empty": np.zeros((3, 0), np.float32), NAME: COUNTING}
    return {name: six(name) for name in ["bool", *INTEGERS, *FLOATS]} | others


def write(folder):
    unsigned = {name: six(name) for name in ["uint32", "uint64"]}
    foreign = {"complex": np.array([1j], np.complex64)}
    records = np.zeros(2, [("a]'\"", "f4"), ("重", [("b", "i2", 3)])])
    np.savez(folder / "stored.npz", **arrays(), **unsigned, **foreign, records=records, objects=np.array([{}]))
    swapped = {name: array.astype(array.dtype.newbyteorder(">")) for name, array in (arrays() | unsigned).items()}
    np.savez_compressed(folder / "compressed.npz", **swapped, long=(np.arange(100_000) % 7).astype(">i4"))
    everything = arrays() | unsigned | foreign | {"bfloat16": six("bfloat16")}
    safetensors.numpy.save_file(everything, folder / "arrays.safetensors", {"format": "np", "für": "🐈"})

    for major in 1, 2, 3:
        with open(folder / f"version{major}.npy", "wb") as file:
            np.lib.format.write_array(file, COUNTING, version=(major, 0))
    np.save(folder / "fortran.npy", np.asfortranarray(COUNTING))
    np.save(folder / "big_endian.npy", COUNTING.astype(">f4"))
    np.save(folder / "scalar.npy", np.array(2.5))
    np.save(folder / "empty.npy", np.zeros((3, 0), np.float32))
    np.save(folder / "objects.npy", np.array([{}]))

    weight = (np.arange(3 * 3 * 8 * 6) % 13 - 6).reshape(3, 3, 8, 6).astype(np.float16) / 8
    layer = "vit.embeddings.patch_embeddings.projection"
    tensors = {f"{layer}.weight": weight, f"{layer}.bias": np.array([1, 2, 3], np.float16)}
    safetensors.numpy.save_file(tensors, folder / "vit.safetensors")


def expect(path, found, expected):
    assert sorted(found) == sorted(expected), path
    for name, array in expected.items():
        np.testing.assert_array_equal(found[name], array, strict=True, err_msg=f"{path}: {name}")


def check(folder):
    for_numpy = arrays() | {"bfloat16": six("bfloat16").astype(np.float32)}
    singles = {path.stem: np.load(path, mmap_mode="r") for path in folder.glob("*.npy")}
    expect("npy", singles, {name.replace("/", " "): array for name, array in for_numpy.items()})
    for name, method in ("stored.npz", zipfile.ZIP_STORED), ("compressed.npz", zipfile.ZIP_DEFLATED):
        with np.load(folder / name) as archive:
            expect(name, archive, for_numpy)
            assert {entry.compress_type for entry in archive.zip.infolist()} == {method}
    expect("nothing.npz", np.load(folder / "nothing.npz"), {})

    path = folder / "arrays.safetensors"
    expect(path, safetensors.numpy.load_file(path), arrays() | {"bfloat16": six("bfloat16")})
    assert safetensors.safe_open(path, "np").metadata() == {"für": "🐈"}
    expect("nothing.safetensors", safetensors.numpy.load_file(folder / "nothing.safetensors"), {})
    print("NumPy and safetensors read pleat's files")


match sys.argv[1:]:
    case ["write"]:
        write(Path(__file__).parent / "data")
    case ["check", folder]:
        check(Path(folder))
    case _:
        sys.exit(__doc__)
