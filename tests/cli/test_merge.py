"""qref merge."""

import json
import shutil
import xml.etree.ElementTree as xml
from pathlib import Path

import numpy as np
import pytest

MODEL = '<ir_version: 10, opset_import: ["" : 21]> main (int32[1] x) => (int32[1] y) { y = OPERATOR(x) }'
ANY = range(7)


def write_case(folder, x, y, operator="Neg"):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnxtxt").write_text(MODEL.replace("OPERATOR", operator))
    np.save(folder / "x.npy", np.int32([x]))
    np.save(folder / "y.npy", np.int32([y]))
    description = {"model": "model.onnxtxt", "inputs": {"x": "x.npy"}, "outputs": {"y": {"file": "y.npy"}}}
    (folder / "case.json").write_text(json.dumps(description))


@pytest.fixture
def shard(qref):
    """Seven cases that pass, and a function that runs a shard into a file."""
    for k in range(7):
        write_case(f"cases/{k}", k, -k)

    def run(which, *options, path="cases", file=None):
        file = file or which.replace("/", "-of-") + ".json"
        Path(file).write_text(qref("test", path, "--shard", which, "--json", *options, status=ANY).stdout)
        return file

    return run


def untimed(report):
    return {**report, "cases": [{**case, "seconds": 0} for case in report["cases"]]}


def junit(file):
    return [(e.tag, e.text, {**e.attrib, "time": 0}) for e in xml.parse(file).iter()]


@pytest.mark.parametrize(
    ("fifth", "options", "status"),
    [((5, -5), [], 0), ((5, 6), [], 1), ((5, 6), ["--steps", 11], 0), ((5, 5, "Neg{"), [], 1)]
    + [((5, 5, "ImageDecoder"), [], 4), ((5, 5, "ImageDecoder"), ["--skip-unsupported"], 0)],
)
def test_the_shards_give_what_one_run_gives(qref, shard, fifth, options, status):
    write_case("cases/5", *fifth)
    files = [shard(f"{k}/3", *options) for k in (3, 1, 2)]
    whole = qref.json("test", "cases", "--junit", "whole.xml", *options, status=status)
    assert untimed(qref.json("merge", *files, "--junit", "merged.xml", status=status)) == untimed(whole)
    assert junit("merged.xml") == junit("whole.xml")
    assert qref("merge", *files, status=status).stdout == qref("test", "cases", *options, status=status).stdout


def test_a_shard_in_which_nothing_passed_counts_by_its_cases(qref, shard):
    write_case("cases/6", 1, 1, "ImageDecoder")
    files = [shard(f"{k}/7", "--skip-unsupported") for k in range(1, 8)]
    assert json.loads(Path(files[6]).read_text())["verdict"] == "error"
    assert qref("merge", *files).stdout.endswith("6 passed, 0 failed, 1 unsupported\n")


def test_machines_may_differ_in_folder_and_kernels(qref, shard):
    shutil.copytree("cases", "elsewhere/suite")
    Path("elsewhere/suite/3/run.log").write_text("left by a run")
    other = shard("2/2", "--kernels", "plain", "--threads", 2, path=Path("elsewhere/suite").resolve())
    assert qref("merge", shard("1/2"), other).stdout == "7 passed, 0 failed\n"


def refusal(qref, *files):
    report = qref.json("merge", *files, "--junit", "merged.xml", status=2)
    assert report["verdict"] == "error" and not Path("merged.xml").exists()
    return report["message"]


def test_a_missing_or_repeated_shard_is_refused(qref, shard):
    first, second, third = (shard(f"{k}/3") for k in (1, 2, 3))
    assert "a shard is missing: 2/3" in refusal(qref, first, third)
    assert "shards are missing: 1/3, 3/3" in refusal(qref, second)
    assert "shard 1 is given twice" in refusal(qref, first, shutil.copy(first, "copy.json"), third)
    assert "shard 3 is given twice" in refusal(qref, first, second, third, third)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--steps", 1], "tolerance"),
        (["--arithmetic", "rounding=down"], "arithmetic"),
        (["--skip-unsupported"], "skip_unsupported"),
        (["--strict"], "strict"),
        (["--device-command", "true"], "on_device"),
    ],
)
def test_a_shard_with_other_options_is_refused(qref, shard, options, named):
    assert f"another run: its {named} is" in refusal(qref, shard("1/2"), shard("2/2", *options))


def test_a_shard_of_other_cases_is_refused(qref, shard):
    first = shard("1/2")
    assert "its number of shards is 3" in refusal(qref, first, shard("2/3"))
    write_case("cases/0", 9, -9)
    assert "its fingerprint of the cases is" in refusal(qref, first, shard("2/2"))
    write_case("cases/7", 9, -9)
    assert "its number of cases is 8" in refusal(qref, first, shard("2/2"))


def test_different_devices_get_a_note(qref, shard):
    files = [shard(f"{k}/2", "--device-command", f"{qref.path} run --threads {k}") for k in (1, 2)]
    assert "run --threads 2" in qref("merge", *files).stderr


def test_a_damaged_report_is_refused(qref, shard):
    first, text = shard("1/2"), Path(shard("2/2")).read_text()
    report = json.loads(text)
    for damaged, words in [
        ("", "not a whole report"),
        (text[:-20], "not a whole report"),
        ("[" * 100_000, "nested more deeply"),
        ("[]", "names no shard"),
        (qref("test", "cases", "--json").stdout, "names no shard"),
        (qref("test", "nowhere", "--shard", "2/2", "--json", status=2).stdout, "ended with no results"),
        (json.dumps({**report, "cases": report["cases"][1:]}), "it has 2 cases, expected 3"),
        (text.replace('"outcome":"passed"', '"outcome":"fine"'), '"fine" is no outcome'),
        (text.replace('"index":2', '"index":3'), "no shard 3 of 2"),
        (text.replace('"count":2', '"count":0'), "count is 0"),
    ]:
        Path("damaged.json").write_text(damaged)
        assert words in refusal(qref, first, "damaged.json")


def test_a_report_may_have_a_byte_order_mark_and_comments(qref, shard):
    files = shard("1/2"), shard("2/2")
    Path(files[1]).write_bytes(b"\xef\xbb\xbf// From the second board\r\n" + Path(files[1]).read_bytes())
    assert qref("merge", *files).stdout == "7 passed, 0 failed\n"


def with_each_value_replaced(value, others):
    yield from others
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []:
        for changed in with_each_value_replaced(value[key], others):
            copy = value.copy()
            copy[key] = changed
            yield copy


def test_any_value_of_the_wrong_kind_in_a_report_ends_in_a_verdict(qref):
    write_case("cases/0", 1, 2)
    report = qref.json("test", "cases", "--shard", "1/1", status=1)
    for damaged in with_each_value_replaced(report, [None, -1, 1e300, "<", [[]]]):
        Path("damaged.json").write_text(json.dumps(damaged))
        qref("merge", "damaged.json", "--junit", "results.xml", status=[1, 2])


def test_a_shards_report_is_not_overwritten(qref, shard):
    only = shard("1/1")
    qref("merge", only, "--junit", only, status=2)
    qref("merge", only)


def test_the_fingerprint_takes_in_folders_of_frames(qref, shard):
    Path("cases/0/frames").mkdir()
    np.save("cases/0/frames/0.npy", np.int32([1]))
    first = shard("1/2")
    qref("merge", first, shard("2/2"))
    np.save("cases/0/frames/0.npy", np.int32([2]))
    assert "its fingerprint of the cases is" in refusal(qref, first, shard("2/2"))


def test_a_shard_with_another_time_limit_is_refused(qref, shard):
    files = [shard(f"{k}/2", "--device-command", "true", "--time-limit", 100 * k) for k in (1, 2)]
    assert "its time_limit is" in refusal(qref, *files)


@pytest.mark.parametrize("on_device", [False, True])
def test_the_notes_are_those_of_one_run(qref, shard, on_device):
    write_case("cases/6", 1, 1, "ImageDecoder")  # Its shard compares nothing.
    options = ["--arithmetic", "rounding=down", "--skip-unsupported"]
    options += ["--device-command", f"{qref.path} run"] if on_device else []
    notes = qref("test", "cases", *options, status=ANY).stderr
    assert ("not given to the device" if on_device else "rounding=down") in notes
    assert qref("merge", *(shard(f"{k}/7", *options) for k in range(1, 8)), status=ANY).stderr == notes
