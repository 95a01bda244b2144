"""Powers of two in every lane: the exponential function of the Gaussian sums."""

import math
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from farout.neighbors.lanes import Lanes, greatest
from farout.runtime.kernel import routine

_LEAST_POWER = -80.0  # Far too small to count, yet its products are not slow subnormal numbers.
_BIAS, _FRACTION_BITS = 127, 23
# Taylor's series of 2 to the -x. From -1/2 to 1/2 it is as good as float32.
_C1, _C2, _C3, _C4, _C5, _C6 = ((-math.log(2)) ** k / math.factorial(k) for k in range(1, 7))


@intrinsic
def _rounded(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0].type
        shape, name = ir.FunctionType(vector, [vector]), f"llvm.rint.v{vector.count}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)

    return lanes(lanes), generate


@intrinsic
def _two_to_the(_: Any, whole: Any) -> Any:
    """Write whole numbers straight into the exponent bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integers = ir.VectorType(ir.IntType(32), whole.width)
        biased = builder.add(builder.fptosi(arguments[0], integers), integers(_BIAS))
        return builder.bitcast(builder.shl(biased, integers(_FRACTION_BITS)), arguments[0].type)

    return whole(whole), generate


@routine(inline=True)
def halved(times: Lanes, shift: float) -> Lanes:
    """2 to the power of (shift - times), for a whole `shift` that is not far above any lane.

    The shift touches only exponent bits, so the digits of a result do not depend on it.
    """
    whole = _rounded(times)
    x = times - whole
    series = (((((x * _C6 + _C5) * x + _C4) * x + _C3) * x + _C2) * x + _C1) * x + 1
    return series * _two_to_the(greatest(whole * -1 + shift, _LEAST_POWER))
