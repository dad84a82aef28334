"""The manual's examples run, its links lead somewhere, and its table of operators is the loaders' own.

To rewrite that table:  python3 tests/cli/test_docs.py
"""

import json
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from conftest import ROOT, Command

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TABLE = ROOT / "docs/operators.md"


def blocks(language):
    return [
        block for page in PAGES for block in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)
    ]


def operator_table(formats):
    rows = defaultdict(lambda: defaultdict(list))
    for format, names in formats.items():
        for name in names:
            rows[re.sub(r"^com.microsoft.|^element_wise_\w+\.k|\.k|_", "", name).lower()][format].append(f"`{name}`")
    lines = [[f"{format} ({len(names)})" for format, names in formats.items()], ["---"] * len(formats)]
    lines += [[", ".join(rows[key][format]) for format in formats] for key in sorted(rows)]
    return (
        "# Operators by format\n\n"
        "This is what `qref ops` lists, from the loaders' own tables. Names that differ only in case and underscores\n"
        "share a row, though each follows its own format's rules.\n\n"
    ) + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def test_the_table_of_operators_is_current(qref):
    assert TABLE.read_text() == operator_table(qref.json("ops"))


def in_a_copy_of_the_tree(qref, command):
    if not Path("testdata").exists():
        Path("testdata").symlink_to(qref.testdata)
    return subprocess.run([qref.path, *shlex.split(command, comments=True)[1:]], capture_output=True, text=True)


@pytest.mark.parametrize("block", blocks("console"), ids=lambda block: block.split()[2])
def test_a_transcript_is_what_the_command_prints(qref, block):
    for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
        command, _, printed = step.partition("\n")
        done = in_a_copy_of_the_tree(qref, command)
        assert done.stdout + done.stderr == printed


def test_commands_on_the_example_models_run(qref):
    text = "".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    commands = re.findall(r"^ *(?:build/)?(qref \w+ .*testdata/.*)$", text, re.M)
    assert commands
    for command in commands:
        done = in_a_copy_of_the_tree(qref, command)
        assert (done.returncode, done.stderr) == (1 if "faulty_device" in command and " diff " in command else 0, ""), (
            command
        )


def test_the_manuals_description_of_a_chip_is_read(qref):
    (block,) = re.findall(r"^```json\n(.*?)^```", (ROOT / "docs/chips.md").read_text(), re.S | re.M)
    Path("chip.json").write_text(block)
    assert '"12": 45' in qref("describe", "--arithmetic-file", "chip.json").stdout


def test_the_manuals_script_maps_files_that_are_numbered_by_operation(qref):
    (script,) = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/debugging.md").read_text(), re.S | re.M)
    model, dumps = qref.testdata / "small_cnn/model.tflite", qref.testdata / "small_cnn/dumps"
    Path("numbered").mkdir()
    names = {"input": "image", "layer0": "conv1_Relu", "layer1": "conv2_BiasAdd", "layer2": "conv3_Relu"}
    for number, name in names.items():
        Path(f"numbered/{number}.bin").write_bytes((dumps / f"{name}.bin").read_bytes())
    listing = qref("inspect", model, "--json").stdout
    Path("map.json").write_text(subprocess.check_output([sys.executable, "-c", script], input=listing, text=True))
    by_number = qref("diff", model, "--device", "numbered", "--map", "map.json", status=1)
    assert by_number.stdout == qref("diff", model, "--device", dumps, status=1).stdout


def test_code_is_taken_from_programs_that_the_tests_build():
    def lines(text):
        return {line.strip() for line in text.splitlines()}

    programs = [lines(path.read_text()) for path in ROOT.glob("examples/*/*") if path.is_file()]
    for block in blocks("cpp") + blocks("c"):
        assert any(lines(block) <= program for program in programs), block


def test_the_manual_names_each_option_of_the_command(qref):
    commands = re.findall(r"^  (\w+)  ", qref("--help").stdout.partition("Subcommands:")[2], re.M)
    options = {option for command in commands for option in re.findall(r"--[a-z-]+", qref(command, "--help").stdout)}
    assert "--max-work" in options
    assert options - set(re.findall(r"--[a-z-]+", "".join(page.read_text() for page in PAGES))) == set()


def test_the_manual_and_cmake_have_the_same_build_options():
    options = set(re.findall(r"^option\((\w+)", (ROOT / "CMakeLists.txt").read_text(), re.M))
    assert set(re.findall(r"QREF_\w+", "".join(page.read_text() for page in PAGES))) - {"QREF_OK"} == options


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


if __name__ == "__main__":
    TABLE.write_text(operator_table(json.loads(subprocess.check_output([Command.path, "ops", "--json"]))))
