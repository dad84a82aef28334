"""Data sets and streams. The models are sums and concatenations, so NumPy gives the expected values."""

import json
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

HEAD = '<ir_version: 10, opset_import: ["" : 21]>\n'
# An index outside the table gets a verdict.
LOOK_UP = HEAD + "g (int32[1, 2] x) => (int32[1, 2] y) <int32[4] table = {10, 20, 30, 40}> { y = Gather(table, x) }"
SUM = HEAD + "g (int32[2] x, int32[2] total) => (int32[2] next, int32[2] y) { next = Add(total, x)\n y = Neg(next) }"
CACHE = HEAD + (
    "g (int32[1] x, int32[N] past_a, int32[N] past_b) => (int32[M] now_a, int32[M] now_b) {"
    " now_a = Concat<axis = 0>(past_a, x)\n now_b = Concat<axis = 0>(x, past_b) }"
)
# It halves its state with ties to even, and then adds the input.
DECAY = HEAD + (
    "g (int8[1] x, int8[1] state) => (int8[1] next) <float one = {1.0}, float two = {2.0}, int8 zero = {0}> {"
    " real = DequantizeLinear(state, one, zero)\n half = QuantizeLinear(real, two, zero)\n next = Add(half, x) }"
)
X = np.random.default_rng(1).integers(0, 4, (12, 2), np.int32)
Y = (10 * X + 10)[:, None]
FEED = ["--feed", "next=total"]


@pytest.fixture(autouse=True)
def files(qref):
    for name, text in {"look_up": LOOK_UP, "sum": SUM, "cache": CACHE, "decay": DECAY}.items():
        Path(name).write_text(text)
    np.save("x.npy", X)


def save_each(pattern, values):
    for k, value in enumerate(values):
        Path(pattern.format(k)).parent.mkdir(parents=True, exist_ok=True)
        np.save(pattern.format(k), value)


def save_safetensors():
    header = json.dumps({"x": {"dtype": "I32", "shape": X.shape, "data_offsets": [0, X.nbytes]}}).encode()
    Path("data").write_bytes(struct.pack("<Q", len(header)) + header + X.tobytes())


def save_archives():
    Path("data").mkdir()
    for k, x in enumerate(X):
        np.savez(f"data/{k}.npz", x=x[None])


FORMS = {
    "x.npy": lambda: None,
    "x=big.npy": lambda: np.save("big.npy", X.astype(">i8")[:, None]),
    "columns.npy": lambda: np.save("columns.npy", np.asfortranarray(X)),
    "x.bin": lambda: X.tofile("x.bin"),
    "x.csv": lambda: np.savetxt("x.csv", X, "%d", ","),
    "a.npz": lambda: np.savez("a.npz", x=X, labels=Y),
    "x=b.npz:images": lambda: np.savez_compressed("b.npz", images=X, labels=Y),
    "data": save_safetensors,
    "data/": save_archives,
    "files": lambda: save_each("files/image{}.npy", X),
    "folders": lambda: save_each("folders/{}/x.npy", X[:, None]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_data_set_is_read_in_order_from_each_form(qref, form):
    FORMS[form]()
    assert qref("run", "look_up", "--samples", form, "--output", "y=y.npy").stdout == "12 samples: 12 ok\n"
    np.testing.assert_array_equal(np.load("y.npy"), Y)


@pytest.mark.parametrize("jobs", [1, 5])
def test_each_form_of_output_is_one_that_expect_reads(qref, jobs):
    run = ["run", "look_up", "--samples", "x.npy", "--jobs", jobs]
    qref(*run, "--output", "y=y.npy", "--output", "y=each/", "--output-dir", "all", "--dump", "dumps")
    for k in range(12):
        for file in f"each/{k}.npy", f"all/{k}/y.npy", f"dumps/{k}/y.npy":
            np.testing.assert_array_equal(np.load(file), Y[k])
    for expected in "y.npy", "y=each", "all", "dumps":
        qref(*run, "--expect", expected)
    assert [each["outputs"][0]["values"] for each in qref.json(*run)["runs"]] == Y[:, 0].tolist()
    piped = subprocess.run([qref.path, *map(str, run), "--output", "y=-"], capture_output=True, check=True)
    assert piped.stdout == Path("y.npy").read_bytes()


def test_the_others_run_when_a_sample_fails(qref):
    save_each("data/s{}.npy", X)
    np.save("data/s3.npy", np.int32([0, 9]))
    Path("data/s10.npy").write_text("damaged")
    verdict = qref.json("run", "look_up", "--input", "x=[0,9]", status=[3, 5])["verdict"]
    run = ["run", "look_up", "--samples", "data", "--jobs", 3]
    done = qref(*run, "--output", "y=out/", status=[3, 5])
    assert [line.split(": ")[1:3] for line in done.stderr.splitlines()] == [
        ["sample s3", verdict],
        ["sample s10", "error"],
    ]
    assert {path.stem for path in Path("out").iterdir()} == {f"s{k}" for k in range(12)} - {"s3", "s10"}
    np.testing.assert_array_equal(np.load("out/s11.npy"), Y[11])

    assert "no file was written" in qref(*run, "--output", "y=y.npy", status=[3, 5]).stderr
    assert not Path("y.npy").exists() and not list(Path().glob(".qref*"))

    np.save("y.npy", Y + (np.arange(12) == 11)[:, None, None])
    report = qref.json(*run, "--expect", "y.npy", status=1)
    assert (report["verdict"], report["count"], report["ok"]) == ("mismatch", 12, 9)
    assert [(each["index"], each["verdict"]) for each in report["runs"]] == [
        (3, verdict),
        (10, "error"),
        (11, "mismatch"),
    ]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_sample_never_gets_an_earlier_ones_input_or_state(qref, jobs):
    save_each("data/{}/x.npy", X)
    save_each("data/{}/total.npy", X[:8])
    report = qref.json("run", "sum", "--samples", "data", "--jobs", jobs, status=2)
    assert [each["verdict"] for each in report["runs"]] == ["ok"] * 8 + ["error"] * 4

    np.save("same.npy", np.full((6, 8), 90, np.int8))
    outputs = {}
    for options in ["--samples", "same.npy", "--jobs", jobs], ["--frames", "same.npy"]:
        runs = qref.json("run", qref.testdata / "wake_word.tflite", *options)["runs"]
        outputs[options[0]] = {tuple(each["outputs"][0]["values"]) for each in runs}
    assert len(outputs["--samples"]) == 1 and outputs["--samples"] < outputs["--frames"]


def test_an_array_may_be_larger_than_the_limits_on_one_tensor(qref):
    many = np.tile(X, (200, 1))
    np.savez_compressed("many.npz", x=many)
    np.save("many.npy", many)
    for file in "many.npy", "many.npz":
        qref("run", "look_up", "--samples", file, "--output", "y=y.npy", "--max-file-size", 4096, "--max-memory", 4096)
        np.testing.assert_array_equal(np.load("y.npy")[:, 0], 10 * many + 10)


def test_an_archive_whose_checksum_fails_gives_no_file(qref):
    np.savez("x.npz", x=X)
    Path("x.npz").write_bytes(Path("x.npz").read_bytes().replace(X.tobytes(), X[::-1].tobytes()))
    assert "CRC" in qref("run", "look_up", "--samples", "x.npz", "--output-dir", "out", status=2).stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("look_up --samples x.npy --output y=x.npy", "would overwrite x.npy"),
        ("look_up --samples data --output y=data/", "would overwrite data/0.npy"),
        ("look_up --samples x.npy --expect data --output y=data/", "would overwrite data/0.npy"),
        ("look_up --samples x.npy --expect short.npy", "holds 3 runs, expected 12"),
        ("look_up --samples data --expect shifted", "is a file missing?"),
        ("look_up --samples cut.npy", "is truncated"),
        ("look_up --samples wide.npy", 'holds int32 [3], but "x" is int32 [1, 2]'),
        ("look_up --samples empty", "is empty"),
        ("look_up --samples absent.npy", "cannot be read"),
        ("look_up --samples x=x.npy --input x=[0,0]", "given twice"),
        ("look_up --samples x.npy --jobs 0", "0 jobs"),
        ("look_up --frames x.npy --jobs 2", "requires --samples"),
        ("look_up --frames x.npy --frame-count 13", "only 12 frames"),
        ("sum --samples x.npy", "say which, as NAME=x.npy"),
        ("sum --samples x.npy --feed next=total", "excludes"),
        ("sum --feed next=total --input x=[1,2]", "needs --frames"),
        ("sum --frames x.npy --feed nxt=total", 'no output "nxt"'),
        ("sum --frames x.npy --feed next=total --feed y=total", "fed twice"),
        ("cache --frames x=[1] --feed now_*=was_*", 'no input "was_a"'),
        ("cache --frame-count 2 --random 1 --feed now_*=past_*", "too little to make up its first value"),
    ],
)
def test_mistakes_are_refused(qref, words, message):
    save_each("data/{}.npy", X)
    save_each("shifted/{}.npy", [*Y, Y[0]])
    Path("shifted/4.npy").unlink()
    Path("empty").mkdir()
    np.save("short.npy", Y[:3])
    np.save("wide.npy", np.zeros((4, 3), np.int32))
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    assert message in qref("run", *words.split(), status=2).stderr
    np.testing.assert_array_equal(np.load("x.npy"), X)
    np.testing.assert_array_equal(np.load("data/0.npy"), X[0])


def test_a_signal_leaves_no_file(qref):
    words = ["run", "sum", *FEED, "--input", "x=[0,0]", "--frame-count", "2000000000", "--output", "y=out/y.npy"]
    with subprocess.Popen([qref.path, *words], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(Path().glob("out/.qref*")):
            time.sleep(0.01)
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM
    assert not Path("out").exists()


def test_an_output_is_fed_back(qref):
    qref("run", "sum", "--frames", "x.npy", *FEED, "--output", "y=y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), -X.cumsum(0))
    qref("run", "sum", "--frames", "x.npy", *FEED, "--input", "total=[5,7]", "--frame-count", 4, "--output", "y=y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), -X[:4].cumsum(0) - [5, 7])


def test_a_stream_ends_at_a_verdict(qref):
    np.save("x.npy", np.int32([[0, 1], [0, 9], [2, 3]]))
    assert qref("run", "look_up", "--frames", "x.npy", status=[3, 5]).stdout.endswith(", 1 not run\n")


def cache_options():
    np.savez("empty.npz", past_a=np.int32([]), past_b=np.int32([]))
    return ["--feed", "now_*=past_*", "--input", "empty.npz"]


def test_a_cache_grows(qref):
    np.save("x.npy", np.int32([4, 5, 6]))
    run = ["run", "cache", "--frames", "x.npy", *cache_options()]
    qref(*run, "--output-dir", "out")
    assert [np.load(f"out/{k}/now_b.npy").tolist() for k in range(3)] == [[4], [5, 4], [6, 5, 4]]
    assert "write to a folder" in qref(*run, "--output", "now_a=a.npy", status=2).stderr
    assert not Path("a.npy").exists()


# It implements the model SUM from the arguments that docs/cases.md gives, and can lose its state at one frame.
DEVICE = """
import argparse, numpy as np
parser = argparse.ArgumentParser()
for name in "lost", "model", "--frame-count":
    parser.add_argument(name)
for name in "--frames", "--feed", "--output":
    parser.add_argument(name, action="append", type=lambda word: word.split("=", 1))
given = parser.parse_args()
assert given.feed == [["next", "total"]]
x = np.load(dict(given.frames)["x"])[: int(given.frame_count)]
sums = np.concatenate([part.cumsum(0, np.int32) for part in np.split(x, [int(given.lost)])])
for name, path in given.output:
    np.save(path, sums if name == "next" else -sums)
"""


def test_gen_writes_sequences_that_test_runs(qref):
    qref("gen", "sum", "--out", "cases", "--frame-count", 5, *FEED, "--count", 1)
    case = json.loads(Path("cases/random-0/case.json").read_text())
    x = np.load(f"cases/random-0/{case['frames']['inputs']['x']}")
    assert (case["version"], case["frames"]["count"], x.shape) == (2, 5, (5, 2))
    y_file = f"cases/random-0/{case['outputs']['y']['file']}"
    np.testing.assert_array_equal(np.load(y_file), -x.cumsum(0))
    assert qref("test", "cases").stdout == "5 passed, 0 failed\n"

    Path("device.py").write_text(DEVICE)
    on_device = ["test", "cases/random-0", "--device-command"]
    qref(*on_device, f"{sys.executable} device.py 5")
    assert "frame 3: next: " in qref(*on_device, f"{sys.executable} device.py 3", status=1).stdout
    assert "its result" in qref(*on_device, "true", status=1).stdout

    assert "test case" in qref("run", "sum", "--frames", "x.npy", *FEED, "--output", f"y={y_file}", status=2).stderr
    np.save(y_file, -x.cumsum(0) + (np.arange(5) == 4)[:, None])
    assert "frame 4: y: " in qref("test", "cases", status=1).stdout
    qref("test", "cases", "--steps", 1)
    np.save(y_file, -x.cumsum(0)[:4])
    assert "holds 4 frames, expected 5" in qref("test", "cases", status=2).stdout


def test_a_sequence_keeps_a_drawn_trip_count_short_but_not_a_fixed_one(qref):
    Path("loop").write_text(
        HEAD + "g (int64 n, int8 x) => (int8 y) { y = Loop(n, , x) <body = b (int64 i, bool go, int8 a) =>"
        " (bool on, int8 next) { on = Identity(go)\n next = BitwiseNot(a) }> }"
    )
    qref("gen", "loop", "--out", "drawn", "--frame-count", 3)
    qref("test", "drawn", "--max-iterations", 200)
    qref("gen", "loop", "--out", "fixed", "--frame-count", 3, "--input", "n=301", "--count", 1)
    np.testing.assert_array_equal(np.load("fixed/random-0/output0.npy"), ~np.load("fixed/random-0/frames0.npy"))


def test_a_tosa_variable_lasts_through_a_stream_but_not_a_data_set(qref):
    steps = [("IDENTITY", ["total"], "before"), ("ADD", ["before", "x"], "y"), ("IDENTITY", ["y"], "total")]
    tensors = [{"name": name, "shape": [2], "type": "INT32"} for name in ["total", "before", "x", "y"]]
    tensors[0] |= {"variable": True, "data": list(np.int32([100, -100]).tobytes())}
    operators = [{"op": op, "inputs": inputs, "outputs": [output]} for op, inputs, output in steps]
    block = {"name": "main", "operators": operators, "tensors": tensors, "inputs": ["x"], "outputs": ["y"]}
    version = {"_major": 1, "_minor": 0, "_patch": 0}
    Path("model").write_text(json.dumps({"version": version, "regions": [{"name": "main", "blocks": [block]}]}))
    for option, sums in ("--frames", X.cumsum(0)), ("--samples", X):
        qref("run", "model", option, "x.npy", "--output", "y=y.npy")
        np.testing.assert_array_equal(np.load("y.npy"), sums + [100, -100])


def test_a_sequence_may_change_its_shapes(qref):
    qref("gen", "cache", "--out", "cases", "--frame-count", 11, *cache_options())
    assert np.load("cases/random-0/output0/10.npy").shape == (11,)
    for device in [], ["--device-command", f"{qref.path} run"]:
        assert qref("test", "cases", *device).stdout == "8 passed, 0 failed\n"


def test_what_sequences_tell_apart_fails_them(qref):
    made = qref.json("gen", qref.testdata / "wake_word.tflite", "--out", "cases", "--frame-count", 6)
    qref("test", "cases")
    assert made["told_apart"] and made["not_told_apart"]
    for switches, status in (made["told_apart"], 1), (made["not_told_apart"], 0):
        for switch in switches[:: len(switches) // 4 + 1]:
            qref("test", "cases", "--arithmetic", switch, status=status)


def test_a_case_with_no_sequence_is_still_version_1(qref):
    qref("gen", "sum", "--out", "cases")
    file = Path("cases/random-0/case.json")
    case = json.loads(file.read_text())
    assert case["version"] == 1
    file.write_text(json.dumps(case | {"frames": "for the reader"}))
    qref("test", "cases")


def test_diff_names_and_explains_the_first_wrong_frame(qref):
    # The states are 8, 4, 2 + 1 = 3, and then 3 / 2, which this device rounds down.
    np.save("x.npy", np.int8([[8], [0], [1], [0], [0]]))
    states = np.int8([[8], [4], [3], [1], [0]])
    np.save("next.npy", states)
    save_each("device/step{}/next.npy", states)
    diff = ["diff", "decay", "--frames", "x.npy", "--feed", "next=state", "--device"]
    for device, name in ("next.npy", "3"), ("device", "step3"):
        report = qref.json(*diff, device, status=1)
        assert (report["frame"], report["frame_name"], report["frames"], report["notes"]) == (3, name, 5, [])
        assert "rounding=down@1" in report["first"]["explained_by"]
    assert qref(*diff, "device", status=1).stdout.startswith("Frame 3 (step3) is the first wrong one of 5:")
    assert qref(*diff, "device", "--arithmetic", "rounding=down").stdout.startswith("All 5 frames agree")
    qref(*diff, "device", "--frame-count", 3)
    np.save("next.npy", states[:3])
    assert "holds 3 runs, expected 5" in qref(*diff, "next.npy", status=2).stderr


def test_diff_follows_variables(qref):
    model = qref.testdata / "wake_word.tflite"
    np.save("x.npy", np.random.default_rng(2).integers(-128, 128, (6, 8), np.int8))
    qref("run", model, "--frames", "x.npy", "--dump", "dumps", "--output", "scores=scores.npy")
    for options in ["--frame-count", 6], ["--frames", "x.npy"]:
        assert qref.json("diff", model, *options, "--device", "dumps")["frame"] == 5

    conv = np.load("dumps/4/conv.npy")
    conv.flat[0] ^= 8
    np.save("dumps/4/conv.npy", conv)
    report = qref.json("diff", model, "--frames", "x.npy", "--device", "dumps", status=1)
    assert (report["frame"], report["first"]["type"], report["notes"]) == (4, "CONV_2D", [])

    scores = np.load("scores.npy")
    scores[2] ^= 8
    np.save("scores.npy", scores)
    report = qref.json("diff", model, "--frames", "x.npy", "--device", "scores.npy", status=1)
    assert report["frame"] == 2 and "an earlier frame" in report["notes"][-1]


def save_sums(folder):
    save_each(folder + "/{}/next.npy", X.cumsum(0, np.int32))
    save_each(folder + "/{}/y.npy", -X.cumsum(0, np.int32))


@pytest.mark.parametrize(("lacking", "other"), [(0, 1), (5, 0), (11, 0)])
def test_diff_refuses_a_frame_that_lacks_an_output(qref, lacking, other):
    save_sums("device")
    diff = ["diff", "sum", "--frames", "x.npy", *FEED, "--device", "device"]
    qref(*diff)
    Path(f"device/{lacking}/y.npy").unlink()
    assert f'frame {lacking} lacks the output "y", which its frame {other} has' in qref(*diff, status=2).stderr


def test_diff_notes_an_inner_tensor_that_a_frame_lacks(qref):
    np.save("x.npy", np.int8([[8], [0], [0]]))
    save_each("device/{}/next.npy", np.int8([[8], [4], [2]]))
    np.save("device/2/half.npy", np.int8([2]))
    report = qref.json("diff", "decay", "--frames", "x.npy", "--feed", "next=state", "--device", "device")
    assert report["notes"] == ["some frames lack half, which was compared only in the others"]


@pytest.mark.parametrize("lacking", [[0], [11], list(range(11))])
def test_a_run_whose_expected_output_is_missing_is_not_ok(qref, lacking):
    save_sums("frames")
    save_each("samples/{}/next.npy", X)
    save_each("samples/{}/y.npy", -X)
    for folder, options in ("frames", FEED), ("samples", ["--input", "total=[0,0]"]):
        run = ["run", "sum", f"--{folder}", "x.npy", *options, "--expect", folder]
        qref(*run)
        for k in lacking:
            Path(f"{folder}/{k}/y.npy").unlink()
        report = qref.json(*run, status=2)
        assert (report["ok"], [each["index"] for each in report["runs"]]) == (12 - len(lacking), lacking)
        assert all('has no "y"' in each["message"] for each in report["runs"])
        assert qref(*run, status=2).stdout.endswith(f" ok, {len(lacking)} error\n")


def test_unread_files_are_named_from_every_run(qref):
    save_each("expected/{}/y.npy", Y)
    save_each("expected/{}/log.npy", Y)
    np.save("expected/7/z.npy", Y[7])
    notes = qref("run", "look_up", "--samples", "x.npy", "--expect", "expected").stderr.splitlines()
    assert len(notes) == 2 and "expected/0 also holds log.npy" in notes[0] and "expected/7 also holds z.npy" in notes[1]


def test_earlier_results_are_kept_and_named(qref):
    run = ["run", "look_up", "--samples", "x.npy", "--output", "y=out/each/", "--output-dir", "out", "--dump", "dumps"]
    assert [qref(*run).stderr, qref(*run).stderr] == ["", ""]
    np.save("x.npy", np.int32([[0, 1], [0, 9], *X[2:10]]))
    notes = qref(*run, status=[3, 5]).stderr
    for kept in "out/each/1.npy", "out/1", "dumps/1":
        assert f"{kept} is from before" in notes and Path(kept).exists()
    for left in "out/each/ still holds 10.npy, 11.npy", "out still holds 10, 11", "dumps still holds 10, 11":
        assert f"{left} from before" in notes
    assert notes.count("from before") == 6


def test_the_page_says_which_frame_it_shows(qref):
    save_sums("device")
    diff = ["diff", "sum", "--frames", "x.npy", *FEED, "--device", "device", "--html", "page.html"]
    qref(*diff)
    assert "<h1>sum: All 12 frames agree" in Path("page.html").read_text()
    np.save("device/4/y.npy", np.int32([77, 77]))
    qref(*diff, status=1)
    assert "<h1>sum: Frame 4 is the first wrong one of 12" in Path("page.html").read_text()


def test_a_gap_in_a_streams_files_gets_a_note(qref):
    for folder, numbers in {"gap": [0, 1, 3], "times": [0, 160, 320]}.items():
        Path(folder).mkdir()
        for number in numbers:
            np.save(f"{folder}/t{number}.npy", np.int32([0, 0]))
    note = "gap/t3.npy is taken as the frame after gap/t1.npy"
    assert note in qref("run", "sum", *FEED, "--frames", "gap").stderr
    assert note in qref("run", "sum", *FEED, "--frames", "times", "--expect", "y=gap").stderr
    assert note in qref("diff", "sum", *FEED, "--frames", "times", "--device", "next=gap").stderr
    assert qref("run", "sum", *FEED, "--frames", "times").stderr == ""
    assert qref("run", "sum", *FEED, "--frames", "gap", "--frame-count", 2).stderr == ""
    assert qref("run", "look_up", "--samples", "gap").stderr == ""
