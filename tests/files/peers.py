"""NumPy and the safetensors package as the other side of the file tests. It needs those two and ml_dtypes.

peers.py write          writes the files in data/, which the tests read; this needs Pillow too
peers.py check FOLDER   reads the files that the tests wrote, in build/tests/files/written
"""

import io
import json
import sys
import warnings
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

    write_untidy(folder)
    write_sharded(folder / "sharded")
    write_pictures(folder / "pictures")


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def write_untidy(folder):
    """Files as other tools leave them. What NumPy reads from them is asserted here, and expected in archives.cpp."""
    (folder / "two_arrays.npy").write_bytes(npy(COUNTING) + npy(np.arange(3)))
    np.testing.assert_array_equal(np.load(folder / "two_arrays.npy"), COUNTING, strict=True)

    members = [
        ("a.npy", npy(1)),
        ("__MACOSX/", b""),
        ("__MACOSX/._a.npy", b"\0\5\x16\7\0\2\0\0Mac OS X        "),
        ("bare", npy(2)),
        ("folder/", b""),
        ("folder/inner.npy", npy(3)),
        ("trailing.npy", npy(4) + npy(-1)),
        ("again.npy", npy(-1)),
        ("again.npy", npy(5)),
        ("both", npy(6)),
        ("both.npy", npy(-1)),
        ("other.bin", npy(7)),
        ("notes.txt", b"These are not arrays."),
        ("nothing.npy", b""),
    ]
    path = folder / "untidy.npz"
    with zipfile.ZipFile(path, "w") as archive, warnings.catch_warnings(action="ignore"):
        for name, content in members:
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo("licence"), b"Nor is this.", zipfile.ZIP_BZIP2)
        archive.comment = b"A comment"
    path.write_bytes(path.read_bytes() + bytes(100))
    with np.load(path) as archive:
        found = {name: array for name, array in archive.items() if isinstance(array, np.ndarray)}
        assert found == {"a": 1, "bare": 2, "folder/inner": 3, "trailing": 4, "again": 5, "both": 6, "other.bin": 7}
        assert archive["a.npy"] == 1


def write_sharded(folder):
    """A model in two files, laid out as the transformers package saves one."""
    folder.mkdir(exist_ok=True)
    shards = {
        "model-00001-of-00002.safetensors": {"embed.weight": COUNTING, "scale": np.array(2.5)},
        "model-00002-of-00002.safetensors": {"head.bias": np.array([1, 2, 3], np.float16)},
    }
    for shard, tensors in shards.items():
        safetensors.numpy.save_file(tensors, folder / shard, {"format": "pt"})
    weight_map = {name: shard for shard, tensors in shards.items() for name in tensors}
    index = {"metadata": {"total_size": 110}, "weight_map": weight_map}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2) + "\n")


def write_pictures(folder):
    """Six grey blocks in each EXIF orientation and byte order, and each block's level once Pillow has turned them."""
    from PIL import Image, ImageOps

    folder.mkdir(exist_ok=True)
    picture = Image.fromarray(np.kron(np.arange(6).reshape(2, 3) * 50, np.ones((8, 8))).astype(np.uint8))
    upright = {}
    for orientation in range(1, 9):
        for order, suffix in [("<", "little.jpg"), (">", "big.jpg"), *([(">", "big.png")] if orientation == 6 else [])]:
            exif = Image.Exif()
            exif.endian = order
            exif.update({0x10F: "A camera", 0x112: orientation})
            path = folder / f"{orientation}_{suffix}"
            picture.save(path, exif=exif, quality=100, optimize=True)
            upright[path.name] = np.array(ImageOps.exif_transpose(Image.open(path)))[4::8, 4::8]
    np.savez(folder / "upright.npz", **upright)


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
