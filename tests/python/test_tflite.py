"""A streaming model. The expected scores are those of LiteRT 2.4.1's reference kernels."""

import numpy as np
import pytest

import qref

FRAMES = [((np.arange(8) * 37 + k * 91) % 256 - 128).astype(np.int8).reshape(1, 1, 1, 8) for k in range(5)]
SCORES = [[-118, 116, -126], [-91, 87, -125], [-80, 66, -113], [-128, 127, -128], [-27, 16, -117]]


def test_state_lasts_until_it_is_reset(testdata):
    interpreter = qref.Interpreter(qref.load(testdata / "wake_word.tflite"))
    for _ in range(2):
        assert [interpreter.run([frame])["scores"][0].tolist() for frame in FRAMES] == SCORES
        interpreter.reset_variables()


def test_a_signature_s_names_serve_too(testdata):
    model = qref.load(testdata / "wake_word.tflite")
    assert model.run({"features": FRAMES[0].tolist()}, intermediates="words")["words"].tolist() == SCORES[:1]
    with pytest.raises(qref.UsageError, match="given twice"):
        model.run({"features": FRAMES[0], "frame": FRAMES[0]})
