import _thread
import subprocess
import sys
import threading
import time
from fractions import Fraction

import numpy as np
import pytest

import cptkit as cpt
from cptkit.compiled import jit
from cptkit.compiled.arithmetic import log, multiply
from tests.support import noise


def test_ctrl_c_stops_a_kernel():
    cpt.detect(noise(100), "wbs")
    x = noise(2_000_000)
    threading.Timer(0.5, _thread.interrupt_main).start()
    started = time.perf_counter()
    with pytest.raises(KeyboardInterrupt):
        cpt.detect(x, "wbs", intervals=200_000)
    assert time.perf_counter() - started < 2.5


def test_ctrl_c_between_checkpoints_is_still_a_keyboard_interrupt():
    x = noise(300_000)
    cpt.detect(x, "pelt")

    def many_short_searches():
        threading.Timer(0.02, _thread.interrupt_main).start()
        for _ in range(10_000):
            cpt.detect(x, "pelt")

    for _ in range(10):
        with pytest.raises(KeyboardInterrupt):
            many_short_searches()


def test_the_vectorising_logarithm_matches_numpys():
    values = np.concatenate((np.geomspace(1e-300, 1e300, 5000), np.linspace(0.5, 2, 5001)))
    ours = jit.kernel(lambda array: [log(value) for value in array])(values)
    np.testing.assert_allclose(ours, np.log(values), rtol=1e-15, atol=1e-300)
    assert ours == [log(value) for value in values] == log(values).tolist()


def test_a_product_is_exact_whether_compiled_or_in_scalars_or_in_lanes():
    a, b = noise(200) * 1e7, noise(200, seed=1)
    compiled = jit.kernel(lambda a, b: [multiply((a[i], 0.0), (b[i], 0.0)) for i in range(a.size)])(a, b)
    assert [multiply((x, 0.0), (y, 0.0)) for x, y in zip(a, b, strict=True)] == compiled
    assert list(zip(*multiply((a, 0.0), (b, 0.0)), strict=True)) == compiled
    for x, y, (high, low) in zip(a, b, compiled, strict=True):
        assert Fraction(x) * Fraction(y) == Fraction(high) + Fraction(low)


def test_a_kernel_that_may_reorder_its_sums_leaves_exact_arithmetic_alone():
    """In a new process, since a helper keeps the options of the first kernel that calls it."""
    code = """
from cptkit.compiled.arithmetic import exact_sum, log
from cptkit.compiled.interpreter import compile_everything
from cptkit.compiled.jit import summing_kernel
from cptkit.compiled.lanes import real
compile_everything()
def values(x, n):
    return 0.3 * log(x) + x, 0.3 * real(n) + x, exact_sum(x, 1e-20)[1]
print(*summing_kernel(values)(37.1, 3))
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    np.testing.assert_allclose(
        np.array(printed.split(), float), [0.3 * np.log(37.1) + 37.1, 38, 1e-20], 1e-14
    )
