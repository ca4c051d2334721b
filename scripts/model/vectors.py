"""Compute a small vector for each noun, which feature discovery groups by."""

import numpy as np
import onnxruntime
import pyarrow as pa
from huggingface_hub import hf_hub_download
from sklearn.decomposition import PCA
from tokenizers import Tokenizer

ENCODER = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS, BATCH = 96, 256


def vocabulary() -> set[str]:
    """Return the words that the encoder knows whole."""
    return set(Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json")).get_vocab())


def encode(words: list[str]) -> np.ndarray:
    """Return the encoder's mean-pooled unit vector of each word."""
    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json"))
    tokenizer.enable_padding()
    session = onnxruntime.InferenceSession(hf_hub_download(ENCODER, "onnx/model.onnx"))
    pooled = []
    for start in range(0, len(words), BATCH):
        batch = tokenizer.encode_batch(words[start : start + BATCH])
        ids, mask = np.array([e.ids for e in batch]), np.array([e.attention_mask for e in batch])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        pooled.append((session.run(None, inputs)[0] * mask[:, :, None]).sum(axis=1))
    vectors = np.concatenate(pooled)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def build_vectors(nouns: list[str]) -> pa.Table:
    """Return each noun with its leading principal components, one signed byte each."""
    reduced = PCA(DIMENSIONS, svd_solver="full").fit_transform(encode(nouns))
    coded = np.round(127 * reduced / np.abs(reduced).max(axis=1, keepdims=True)).astype(np.int8)
    return pa.table({"word": nouns, "vector": [row.tobytes() for row in coded]})
