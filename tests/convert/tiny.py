"""Small models and sample files for whole conversions."""

import numpy as np

from targets.base.runtime import save_model
from tests.support import graph

SHAPE = (3, 8, 8)
FAST = {"effort": "fast", "precision": "int8"}


def cnn(kernel=3, tail="y = Gemm<transB=1>(f, w3)"):
    """Two convolutions and a linear head. A kernel over 7 is beyond bpu-x3."""
    rng = np.random.default_rng(0)
    pad = kernel // 2
    return graph(
        f"""(float[1,3,8,8] x) => (float[1,5] y) {{
            a = Conv<pads=[1,1,1,1]>(x, w1, b1)
            r = Relu(a)
            c = Conv<pads=[{pad},{pad},{pad},{pad}], strides=[2,2]>(r, w2)
            s = Relu(c)
            f = Flatten(s)
            {tail}
        }}""",
        w1=rng.normal(size=(6, 3, 3, 3)) / 5,
        b1=rng.normal(size=6) / 5,
        w2=rng.normal(size=(4, 6, kernel, kernel)) / (2 * kernel),
        w3=rng.normal(size=(5, 64)) / 8,
    )


def with_acos():
    """A model with an op that Axera can run nowhere."""
    return cnn(tail="g = Gemm<transB=1>(f, w3)\n t = Tanh(g)\n y = Acos(t)")


def detector():
    """Boxes of 0 to 640 and scores of 0 to 1 in one output, which no single scale can hold."""
    rng = np.random.default_rng(0)
    return graph(
        """(float[1,3,8,8] x) => (float[1,6,8,8] y) {
            b = Conv(x, w1)
            c = Conv(x, w2)
            unit = Sigmoid(b)
            boxes = Mul(unit, size)
            scores = Sigmoid(c)
            y = Concat<axis=1>(boxes, scores)
        }""",
        w1=rng.normal(size=(4, 3, 1, 1)),
        w2=rng.normal(size=(2, 3, 1, 1)),
        size=640.0,
    )


def samples(count=20, seed=1):
    return np.random.default_rng(seed).normal(size=(count, *SHAPE)).astype(np.float32)


def write_inputs(folder, model=None):
    """net.onnx and calib.npy."""
    save_model(model or cnn(), folder / "net.onnx")
    np.save(folder / "calib.npy", samples())


def snapshot(folder):
    """Every file's bytes, and None for every folder."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None for path in folder.rglob("*")
    }
