"""One contestant of bench.speed.text, as a user would write it. Imports count, so they come late.

    export MODEL BACKEND FOLDER         save the model for onnx or openvino
    head MODEL VARIANT BATCH CSV OUT    embed rated text, and fit and save a head
    score MODEL VARIANT BATCH CSV OUT   embed text, and save a linear head's scores
    rewards MODEL VARIANT               answer each line of stdin, a batch, with its seconds

VARIANT is default, bf16, onnx or openvino for sentence-transformers, or else pluralrm.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

THREADS = int(os.environ["OMP_NUM_THREADS"])


def load(model: str, variant: str) -> Any:
    from sentence_transformers import SentenceTransformer

    options: dict[str, Any] = {}
    if variant == "bf16":
        options = {"model_kwargs": {"torch_dtype": "bfloat16"}}
    elif variant == "openvino":  # which takes bf16 by itself where the CPU has it
        threads = {"ov_config": {"INFERENCE_NUM_THREADS": THREADS}}
        options = {"backend": variant, "model_kwargs": threads}
    elif variant == "onnx":
        import onnxruntime

        session = onnxruntime.SessionOptions()
        session.intra_op_num_threads = THREADS
        options = {"backend": variant, "model_kwargs": {"session_options": session}}
    encoder = SentenceTransformer(model, device="cpu", **options)
    if encoder.tokenizer.pad_token is None:  # a decoder's has none
        encoder.tokenizer.pad_token = encoder.tokenizer.eos_token
    return encoder


def embed(encoder: Any, prompts: list[str], responses: list[str], batch: int) -> Any:
    texts = [f"{prompt}\n\n{response}" for prompt, response in zip(prompts, responses, strict=True)]
    return encoder.encode(texts, batch_size=batch)


def from_file(job: str, model: str, variant: str, batch: str, data: str, out: str) -> None:
    if variant == "pluralrm":
        import pluralrm

        pluralrm.fit(data, embedding_model=model, output=out, quiet=True)
        return
    import joblib
    import numpy as np
    import pandas as pd
    from sklearn.linear_model import RidgeCV

    rows = pd.read_csv(data, keep_default_na=False)
    x = embed(load(model, variant), list(rows["prompt"]), list(rows["response"]), int(batch))
    if job == "score":
        pd.DataFrame({"mean": x @ np.ones(x.shape[1], x.dtype)}).to_csv(out)
        return
    targets = [(np.mean(scores), np.var(scores)) for scores in map(json.loads, rows["scores"])]
    joblib.dump(RidgeCV(np.logspace(-2, 3, 6)).fit(x, np.array(targets, x.dtype)), out)


def rewards(model: str, variant: str) -> None:
    reward: Callable[[list[str], list[str], int], object]
    if variant == "pluralrm":
        import pluralrm

        head, folder = model.split(os.pathsep)
        ours = pluralrm.Reward(head, embedding_model=folder)

        def reward(prompts: list[str], responses: list[str], _: int) -> object:
            return ours(prompts, responses)
    else:
        encoder = load(model, variant)

        def reward(prompts: list[str], responses: list[str], batch: int) -> object:
            return embed(encoder, prompts, responses, batch).sum(1)  # a linear head costs no more

    for line in sys.stdin:
        request = json.loads(line)
        wall, cpu = time.perf_counter(), time.process_time()
        reward(*request)
        spent = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
        print(json.dumps(spent), flush=True)


if __name__ == "__main__":
    job, *words = sys.argv[1:]
    if job == "export":
        load(words[0], words[1]).save_pretrained(words[2])
    elif job == "rewards":
        rewards(*words)
    else:
        from_file(job, *words)
