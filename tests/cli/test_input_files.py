"""Each form of file that --input reads."""

import io
import json
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest

A = np.int16([[1, -2, 300], [4, 5, -6]])
B = np.int16([10, 20, 30])
SUM = "y=[[11,18,330],[14,25,24]]"
OTHER = ("--input", "b/0=[10,20,30]", "--expect", SUM)
# dims 2 and 3, data_type INT16, and raw_data.
PROTO = bytes([8, 2, 8, 3, 16, 5, 0x4A, 12]) + A.tobytes()


def write_model(shape):
    source = (
        f'<ir_version: 10, opset_import: ["" : 21]> g (int16{shape} a, int16[3] "b/0") => (y) {{ y = Add(a, "b/0") }}'
    )
    Path("model").write_text(source)
    return "model"


@pytest.fixture
def model(qref):
    return write_model("[2, 3]")


def safetensors(header, data):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(value, begin=0, **changes):
    return {"dtype": "I16", "shape": value.shape, "data_offsets": [begin, begin + value.nbytes], **changes}


def npz(save=np.savez, **arrays):
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


BOTH = {
    "stored.npz": npz(a=A, **{"b/0": B}),
    "deflated.npz": npz(np.savez_compressed, a=np.asfortranarray(A), **{"b/0": B.astype(">i4")}),
    "w.safetensors": safetensors(
        {"__metadata__": {"k": "v"}, "a": entry(A, 6), "b/0": entry(B)}, B.tobytes() + A.tobytes()
    ),
}
SINGLE = {
    "a.bin": A.tobytes(),
    "a.hex": b"0001 fffe 012c\n0004 0005 fffa\n",
    "a.csv": b"1,-2,300\r\n4,5,-6\r\n",
    "a.txt": b"1\n-2\n300\n4\n5\n-6\n",
    "a.pb": PROTO,
    "proto.bin": PROTO,
    "unnamed.npz": npz(arr_0=A),
    "npz.bin": BOTH["stored.npz"],
    "safetensors.bin": BOTH["w.safetensors"],
    **BOTH,
}


@pytest.mark.parametrize("shape", ["[2, 3]", "[n, 3]"])
@pytest.mark.parametrize("file", SINGLE)
def test_one_input_from_each_form(qref, shape, file):
    Path(file).write_bytes(SINGLE[file])
    qref("run", write_model(shape), "--input", f"a={file}", *OTHER)
    qref("run", "model", "--input", f"a={file}", *OTHER[:2], "--expect", f"a={file}")


OPEN = '<ir_version: 10, opset_import: ["" : 21]> g (int32[n, 3] x) => (int32[n, 3] y) { y = Identity(x) }'


@pytest.mark.parametrize("table", ["1,2,3\n4,5,6\n", "1,2,3,4,5,6", "1,2\n3\n4\n5,6\n", "[[1 2 3]\n [4 5 6]]"])
def test_a_table_gives_an_open_extent(qref, table):
    Path("open").write_text(OPEN)
    Path("x.csv").write_text(table)
    assert qref("run", "open", "--input", "x=x.csv").stdout == "y: int32 [2, 3] = [[1, 2, 3], [4, 5, 6]]\n"


@pytest.mark.parametrize("option", ["--input", "--samples", "--frames"])
@pytest.mark.parametrize(
    ("table", "said"),
    [
        (",2,3\n,5,6\n,8,9\n", "x.csv:2:1: this line has 2 numbers, where 1 would complete a row of 3"),
        ("a,b,c\n1,2,3\n4,5,\n7,8,9\n1,2,\n4,5,\n", "x.csv:4:1: this line has 3 numbers"),
        ("1\t\t3\n4\t\t6\n7\t\t9\n", "x.csv:2:1: this line has 2 numbers"),
        ("index,a,b,c\n0,1,2,3\n1,4,5,6\n2,7,8,9\n", "x.csv:2:1: this line has 4 numbers"),
    ],
)
def test_cells_that_would_shift_the_rows_are_refused_although_their_count_fits(qref, option, table, said):
    Path("open").write_text(OPEN if option == "--input" else OPEN.replace("n, 3", "3"))
    Path("x.csv").write_text(table)
    assert said in qref("run", "open", option, "x=x.csv", status=2).stderr


@pytest.mark.parametrize(
    ("shape", "table", "said"),
    [
        ("n", "index,a\n0,7\n1,8\n2,9\n", "may hold indices"),
        ("n, 4, 3", "".join(f"{k + 1},7,8,9\n" for k in range(12)), "may hold indices"),
        ("n, 3", "1,2,\n,,6\n7,8,9\n", "x.csv:1:1: this line has an empty cell"),
        ("n, 3", ",,3\n,,6\n,,9\n", "x.csv:1:1: this line has an empty cell"),
        ("n, 3", "7,8,9\r\n1,,  # a, b\r\n4,5,", "x.csv:2:1: this line has an empty cell"),
        ("n, 2", "7\t8\n1\t\n\t4\n", "x.csv:2:1: this line has an empty cell"),
        ("3, n", "1;;\n4;5;\n7;8;9\n", "x.csv:1:1: this line has an empty cell"),
        ("n, 3", "1,2\n,,6\n7,8,9\n", "x.csv:2:1: this line has an empty cell"),
        ("n, 2, 3", ",,3\n,,6\n,,9\n" * 2, "x.csv:1:1: this line has an empty cell"),
        ("3, n", ",,3\n4,,\n,8,\n", "x.csv:1:1: this line has an empty cell"),
        ("n, 2", "7\t\n\t4\n", "x.csv:1:1: this line has an empty cell"),
        ("n, 2", ",7\n,3\n", "x.csv:1:1: this line has an empty cell"),
        ("n, 3", "7\t\t\n4\t\t\n1\t\t\n", "x.csv:1:1: this line has an empty cell"),
        ("n, 2, 3", "\t\t3\n\t\t6\n\t\t9\n" * 2, "x.csv:1:1: this line has an empty cell"),
        ("n, 4", "7\t8\t\t\n4\t5\t\t\n# of [2, 4]", "x.csv:1:1: this line has an empty cell"),
        ("n, 2", "[7,\n,4]", "x.csv:2:1: this line has an empty cell"),
        ("n", "[ 7\n, 4\n, 1\n]", ""),
        ("n, 3", "[ 7, 8, 3\n, 4, 5, 6\n, 1, 2, 9\n]", ""),
        ("n, 2", "{7, 8,\n\t4, 5}", ""),
        ("n, 2", "int x[] = {\n\t7,\n\t4\n};", ""),
        ("n, 2", "{7, 8,\n\t4, 5 // last,,\n}", ""),
        ("n, 2", "[[7, 8,],\n [4, 5,],\n]", ""),
        ("n, 3", "[1,2,]\n[,,6]\n[7,8,9]\n", "x.csv:2:1: this line has an empty cell"),
        ("n, 3", "[7,8,9]\n[1,2,]\n[6,,]\n", "x.csv:3:1: this line has an empty cell"),
        ("n, 2", "[7\n,\n,4]", "x.csv:3:1: this line has an empty cell"),
        ("n, 2", "[\n7\t8\n1\t\n\t4\n]", "x.csv:3:1: this line has an empty cell"),
        ("n, 2, 2, 3", "7\t8\t9\t\t\t\n" * 4, "x.csv:1:1: this line has an empty cell"),
        ("n, 2", "\t7\n\t4\n", "take out the tabs"),
        ("n, 3", "\t7\n\t4\n\t1\n", ""),
        ("n, 3", "{\n\t7,\n\t2,\n\t3,\n};", ""),
        ("n, 4", "\t7, 2,\n\t3, 4,\n", ""),
        ("n, 2", "[[7,\n2]\n,[3,\n4]]", ""),
        ("n, 2", "1,\n5,\n7,\n4\n", ""),
        ("n, 3", "1 2\n3\n4 5\n6\n", ""),
        ("2, 3", ",,1,2,3\n,,4,5,6\n", ""),
        ("n, 3", ",,1,2,3\n,,4,5,6\n", ""),
        ("3, n", "[[], [], []]", ""),
        ("3, 0", "[[], [], []]", ""),
        ("3, n", "1,2,3\n4,5,6\n", "may be the transpose of [3, 2]"),
        ("n, 2", "0,7\n1,8\n2,9\n", ""),
        ("2, n", "1,2,3\n4,5,6\n", ""),
        ("n", "0\n1\n2\n", ""),
    ],
)
def test_a_table_with_two_readings_gives_no_open_extent(qref, shape, table, said):
    Path("open").write_text(OPEN.replace("n, 3", shape))
    Path("x.csv").write_text(table)
    assert said in qref("run", "open", "--input", "x=x.csv", status=2 if said else 0).stderr


@pytest.mark.parametrize("file", BOTH)
def test_an_archive_gives_all_inputs(qref, model, file):
    Path(file).write_bytes(BOTH[file])
    assert qref("run", model, "--input", file, "--expect", SUM).stderr == ""
    assert "b/0" in qref("run", model, "--input", file, "--input", "b/0=[0,0,0]", "--expect", f"y={file}:a").stderr
    assert "twice" in qref("run", model, "--input", file, "--constant", file, status=2).stderr
    for word in file, f"a={file}:a":
        assert "overwrite" in qref("run", model, "--input", word, *OTHER[:2], "--output", f"y={file}", status=2).stderr


def test_numbered_files_go_by_position(qref, model):
    np.savez("plain.npz", A, B)
    qref("run", model, "--input", "plain.npz", "--expect", SUM)
    Path("set").mkdir()
    Path("set/input_0.pb").write_bytes(PROTO)
    Path("set/input_1.pb").write_bytes(bytes([8, 3, 16, 5, 0x4A, 6]) + B.tobytes())
    qref("run", model, "--input", "set", "--expect", SUM)


def write_difference(first, second):
    graph = f"g (int8[1] {first}, int8[1] {second}) => (y) {{ t = Neg({second}) y = Add({first}, t) }}"
    Path("model").write_text('<ir_version: 10, opset_import: ["" : 21]>' + graph)
    return "model"


def write_protos(folder, **values):
    Path(folder).mkdir()
    for stem, value in values.items():
        Path(folder, f"{stem}.pb").write_bytes(bytes([8, 1, 16, 3, 0x4A, 1, value]))


def test_a_part_keeps_the_numbers_of_the_whole_model(qref):
    np.savez("plain.npz", np.int8([9]), np.int8([2]))
    write_protos("set", input_0=9, input_1=2)
    for path in "plain.npz", "set":
        qref("run", write_difference("a", "b"), "--input", path, "--to", "t", "--expect", "t=[-2]")


def test_an_archive_may_mix_numbers_and_names(qref):
    np.savez("mixed.npz", np.int8([9]), b=np.int8([2]))
    assert qref("run", write_difference("a", "b"), "--input", "mixed.npz", "--expect", "y=[7]").stderr == ""


def test_numbered_files_are_not_taken_for_inputs_with_such_names(qref):
    write_protos("numbered", input_0=9, input_1=2)
    write_protos("named", input_1=9, input_2=2)
    for folder in "numbered", "named":
        qref("run", write_difference("input_1", "input_2"), "--input", folder, "--expect", "y=[7]")
        qref("run", "model", "--input", folder, "--input", "input_2=[0]", "--expect", "y=[9]")
    assert (
        "by its number" in qref("run", write_difference("input_1", "input_0"), "--input", "numbered", status=2).stderr
    )


def test_a_folder_gives_all_inputs(qref, model):
    Path("lr=1").mkdir()
    Path("lr=1/a.hex").write_bytes(SINGLE["a.hex"])
    np.save("lr=1/b_0.npy", B)
    for _ in range(2):
        qref("run", model, "--input", "lr=1", "--expect", SUM, "--output", "y=lr=1/y.npy")
    assert "overwrite" in qref("run", model, "--input", "lr=1", "--output", "y=lr=1/b_0.npy", status=2).stderr
    Path("lr=1/a.hex").rename("lr=1/aa.hex")
    assert "aa.hex" in qref("run", model, "--input", "lr=1", "--random", 1).stderr


def test_a_dump_s_index_gives_the_shapes_of_its_raw_files(qref):
    np.save("a.npy", A)
    qref("run", write_model("[n, m]"), "--input", "a=a.npy", *OTHER, "--dump", "dump", "--dump-format", "raw")
    qref("run", "model", "--input", "dump", "--expect", SUM)
    assert "leaves its shape open" in qref("run", "model", "--input", "a=dump/a.bin", *OTHER, status=2).stderr


def test_safetensors_holds_types_that_numpy_lacks(qref):
    Path("model").write_text('<ir_version: 10, opset_import: ["" : 21]> g (bfloat16[2] x) => (y) { y = Neg(x) }')
    bits = np.uint16([0x3F80, 0xC020])
    Path("x").write_bytes(safetensors({"x": entry(bits, dtype="BF16")}, bits.tobytes()))
    qref("run", "model", "--input", "x", "--expect", "y=[-1,2.5]")


def zipped(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return file.getvalue()


def with_stated_size(archive, size):
    at = archive.rindex(b"PK\1\2") + 24
    return archive[:at] + struct.pack("<I", size) + archive[at + 4 :]


BOMB = zipped("a.npy", bytes(1 << 22))
BAD = {
    "short.bin": (A.tobytes()[:-1], 2, "11 bytes, expected 12"),
    "either.txt": (b"10 11 12 13 14 15\n", 2, "decimal or hex"),
    "other.npz": (npz(c=A), 2, 'no "a", but holds "c"'),
    "cut.npz": (npz(a=A)[:-30], 2, "truncated"),
    "flipped.npz": (npz(a=A).replace(A.tobytes(), A[::-1].tobytes()), 2, "CRC"),
    "pickle.npz": (npz(a=np.array([{}])), 2, "pickled"),
    "model.pt": (zipped("data.pkl", b""), 2, "PyTorch"),
    "bomb.npz": (BOMB, 4, "--max-memory"),
    "huge.npz": (with_stated_size(BOMB, 2**32 - 2), 4, "--max-file-size"),
    "liar.npz": (with_stated_size(BOMB, 100), 2, "cannot be unpacked"),
    "cut.safetensors": (safetensors({"a": entry(A)}, A.tobytes()[:-1]), 2, "truncated"),
    "head.safetensors": (safetensors({"a": entry(A)}, b"")[:20], 2, "truncated"),
    "gap.safetensors": (safetensors({"a": entry(A, data_offsets=[12, 0])}, A.tobytes()), 2, "12 apart"),
    "minus.safetensors": (safetensors({"a": entry(A, shape=[-2, -3])}, A.tobytes()), 2, "0 or more"),
    "vast.safetensors": (safetensors({"a": entry(A, shape=[2**40])}, b""), 4, "--max-memory"),
    "complex.safetensors": (safetensors({"a": entry(A, dtype="C64")}, b""), 4, "C64"),
    "twice.safetensors": (
        safetensors({"a": entry(A), "A": entry(A, 12)}, 2 * A.tobytes()).replace(b'"A"', b'"a"'),
        2,
        '"a" twice',
    ),
    "list.safetensors": (safetensors({"a": [1]}, b""), 2, "dtype"),
}


@pytest.mark.parametrize("file", BAD)
def test_a_bad_file_is_named_with_its_fault(qref, model, file):
    content, status, phrase = BAD[file]
    Path(file).write_bytes(content)
    said = qref("run", model, "--input", f"a={file}", *OTHER, "--max-memory", "1MiB", status=status).stderr
    assert file in said and phrase in said


def test_a_file_with_no_name_must_hold_inputs_by_name(qref, model):
    np.save("a.npy", A)
    assert "NAME=FILE" in qref("run", model, "--input", "a.npy", status=2).stderr
    np.savez("other.npz", c=A)
    assert 'holds "c"' in qref("run", model, "--input", "other.npz", "--random", 1, status=2).stderr
    assert "no folder or file" in qref("run", model, "--input", "absent.npz", status=2).stderr


def test_raw_data_may_start_as_safetensors_does(qref):
    Path("model").write_text('<ir_version: 10, opset_import: ["" : 21]> g (int32[3] x) => (y) { y = Neg(x) }')
    for last in ord("{"), int.from_bytes(b'{"', "little"):
        Path("tokens").write_bytes(np.int32([5, 0, last]).tobytes())
        qref("run", "model", "--input", "x=tokens", "--expect", f"y=[-5,0,{-last}]")
