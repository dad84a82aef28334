"""Threads, signals and the end of the process."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import qref

COUNT = """(int64 rounds) => (int64 total) <int64 zero = {0}> {
  total = Loop(rounds, , zero) <body = step (int64 i, bool go, int64 sum) => (bool again, int64 next) {
    again = Identity(go)
    next = Add(sum, i)
  }>
}"""
ENDLESS = qref.Limits(loop_iterations=2**62, work=2**62)


@pytest.mark.parametrize("share", [lambda model: model, qref.Interpreter], ids=["model", "interpreter"])
def test_threads_can_share(share, onnx_model):
    shared = share(onnx_model(COUNT))
    rounds = range(100, 300)
    with ThreadPoolExecutor(4) as pool:
        totals = list(pool.map(lambda n: shared.run([np.array(n)])["total"], rounds))
    assert totals == [n * (n - 1) // 2 for n in rounds]


def test_other_threads_run_meanwhile_and_ctrl_c_stops_the_run(onnx_model):
    interpreter = qref.Interpreter(onnx_model(COUNT, limits=ENDLESS))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
            interpreter.run([2**62])
    finally:
        signal.signal(signal.SIGINT, before)
    assert interpreter.run([4])["total"] == 0 + 1 + 2 + 3


def test_a_daemon_thread_in_a_run_does_not_spoil_the_exit(python, onnx_bytes, tmp_path):
    (tmp_path / "count.onnx").write_bytes(onnx_bytes(COUNT))
    script = """
import sys, threading, time, qref
model = qref.load(sys.argv[1], limits=qref.Limits(loop_iterations=2**62, work=2**62))
def work(rounds):
    while True:
        model.run([rounds])
for rounds in 100, 2**62:
    threading.Thread(target=work, args=[rounds], daemon=True).start()
time.sleep(0.2)
print("done")
"""
    assert python(script, tmp_path / "count.onnx") == "done\n"
