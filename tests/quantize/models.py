"""Small networks with the faults that make real ones hard to quantize."""

import numpy as np

from tests.support import graph


def weights(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape) / np.sqrt(np.prod(shape[1:]))


def uneven_cnn(activation="Relu", quiet=8):
    """Some of the first layer's channels are 100 times quieter, and the depthwise layer makes up for it."""
    gain = np.repeat([10, 0.1], [16 - quiet, quiet])[np.random.default_rng(0).permutation(16)].reshape(-1, 1, 1, 1)
    return graph(
        f"""(float[1,4,16,16] x) => (float[1,32,4,4] y) {{
            a = Conv(x, w1)
            b = {activation}(a)
            c = Conv<group=16, pads=[1,1,1,1], strides=[4,4]>(b, w2)
            d = Relu(c)
            e = Conv(d, w3)
            f = Conv(e, w4)
            g = Relu(f)
            h = Conv(g, w5)
            i = Add(e, h)
            y = Conv(i, w6)
        }}""",
        w1=weights(16, 4, 1, 1) * gain,
        w2=weights(16, 1, 3, 3) / gain,
        w3=weights(24, 16, 1, 1),
        w4=weights(512, 24, 1, 1),
        w5=weights(24, 512, 1, 1),
        w6=weights(32, 24, 1, 1),
    )


def pre_norm_transformer():
    """One block, with an outlier channel in its residual stream and large means in its keys and values."""
    layers = {f"w{name}": weights(32, 32, seed=seed) for seed, name in enumerate("eqkvoh")}
    biases = {f"b{name}": weights(32, seed=seed) * (8 if name in "kv" else 1) for seed, name in enumerate("eqkvoh")}
    layers["we"][3] *= 40
    gain = 1 + 0.2 * weights(32)
    gain[3] = 0.02
    return graph(
        """(float[12,32] x) => (float[12,32] y) {
            e = Gemm<transB=1>(x, we, be)
            n = LayerNormalization(e, gain, offset)
            q = Gemm<transB=1>(n, wq, bq)
            k = Gemm<transB=1>(n, wk, bk)
            v = Gemm<transB=1>(n, wv, bv)
            q3 = Reshape(q, heads)
            k3 = Reshape(k, heads)
            v3 = Reshape(v, heads)
            qt = Transpose<perm=[1,0,2]>(q3)
            kt = Transpose<perm=[1,2,0]>(k3)
            vt = Transpose<perm=[1,0,2]>(v3)
            s = MatMul(qt, kt)
            p = Softmax(s)
            m = MatMul(p, vt)
            mt = Transpose<perm=[1,0,2]>(m)
            m2 = Reshape(mt, flat)
            o = Gemm<transB=1>(m2, wo, bo)
            r = Add(e, o)
            l = LayerNormalization(r, gain, offset)
            y = Gemm<transB=1>(l, wh, bh)
        }""",
        **layers,
        **biases,
        gain=gain,
        offset=0.1 * weights(32, seed=9),
        heads=[12, 4, 8],
        flat=[12, 32],
    )
