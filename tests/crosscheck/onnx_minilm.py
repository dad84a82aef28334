"""The int8 form of all-MiniLM-L6-v2 must embed sentences as onnxruntime does, to a cosine of 0.999.

This downloads 23 MB from Hugging Face. onnxruntime's float sums depend on its optimization level. One last bit can move
a dynamically quantized value by a step, which later layers amplify, so its two levels may be further apart than the
bound. qref is held to onnxruntime's default, the optimized run, and all three cosines are printed.
"""

import sys

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from ort_harness import Array, Checks, run_ort
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
LEAST_COSINE = 0.999
SENTENCES = [
    "The driver and the reference disagree in the last bit of one element.",
    "A heron stood in the shallows all morning, waiting for the tide to turn.",
    "Round half to even.",
]


def cosine(states: Array, other_states: Array) -> float:
    """Of two embeddings, each the mean of the tokens' hidden states."""
    if states.shape != other_states.shape:
        return 0.0
    a, b = (each[0].astype(np.float64).mean(axis=0) for each in (states, other_states))
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b)))


def main() -> int:
    checks = Checks(__doc__)
    model = onnx.load(hf_hub_download(REPOSITORY, "onnx/model_quantized.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.padding = None
    for sentence in SENTENCES:
        ids = np.array([tokenizer.compile().encode(sentence).ids], np.int64)
        feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        found = checks.run_qref(model, feeds)
        plain, optimized = run_ort(model, feeds), run_ort(model, feeds, optimized=True)
        with_plain, with_optimized = cosine(found, plain), cosine(found, optimized)
        print(sentence)
        print(f"  qref with onnxruntime {with_plain:.6f}, and with its optimized run {with_optimized:.6f}")
        print(f"  onnxruntime with its optimized run {cosine(plain, optimized):.6f}")
        checks.expect(sentence, with_optimized >= LEAST_COSINE, f"the cosine is below {LEAST_COSINE}")
    return checks.finish()


if __name__ == "__main__":
    sys.exit(main())
