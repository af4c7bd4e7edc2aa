"""On paper-3d's matrix, PyTorch's default RMSprop has entropy above 0.0004 a step."""

import verify


def prove() -> verify.Certificate:
    problem = verify.problem(example="paper-3d", lr="0.01", beta="0.99", eps="1e-8")
    return verify.prove("chaos", problem, loops=62)
