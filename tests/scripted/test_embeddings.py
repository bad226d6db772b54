import base64
import struct

import pytest

from evaluator.scripted.apis.others import fixed_answer


def test_an_embedding_is_in_base64_only_for_a_client_that_asks():
    def embedding(**more):
        return fixed_answer("/v1/embeddings", {"input": "text", **more})["data"][0]["embedding"]

    packed = base64.b64decode(embedding(encoding_format="base64"))
    assert struct.unpack("<1536f", packed) == pytest.approx(embedding(), rel=1e-6)
