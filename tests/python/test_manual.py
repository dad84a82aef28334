"""The examples in docs/python.md, and the docstrings."""

import doctest
import inspect

import qref
from qref import onnx_backend


def test_the_examples_run_as_shown(root, monkeypatch):
    monkeypatch.chdir(root)
    text = (root / "docs/python.md").read_text().replace("\n```", "\n\n```")  # A blank line ends an example.
    examples = doctest.DocTestParser().get_doctest(text, {}, "python.md", "docs/python.md", 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert (failed, attempted) == (0, text.count(">>> "))


def test_all_that_is_public_has_a_docstring():
    items = [getattr(module, name) for module in (qref, qref.testing, onnx_backend) for name in module.__all__]
    for owner in qref.Model, qref.Interpreter:
        items += [member for name, member in vars(owner).items() if not name.startswith("_")]
    assert [item for item in items if not inspect.getdoc(item)] == []
