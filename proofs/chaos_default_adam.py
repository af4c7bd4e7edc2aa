"""On ½x², PyTorch's default Adam has chaotic runs, bias correction included.

Their initial weights form a Cantor set in a segment near 0.001. The optimizer's state begins empty.
"""

import verify


def prove() -> verify.Certificate:
    certificate = verify.prove("chaos", verify.problem([[1]], optimizer="adam", x0=["0.001"]))
    assert "segment" in certificate[0].values
    return certificate
