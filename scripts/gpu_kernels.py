"""Count the kernels that one round of `paper` launches one after another, loop by loop.

Small kernels cost a GPU about the same whatever they do, so their number limits its speed. Without
a GPU, a CPU's compiler is given the program for CUDA. It fuses kernels somewhat differently.
"""

import re
from collections import Counter

import jax
from jax.extend.backend import get_backend, get_compile_options

from ocued_kit.experiment.plan import make_plan

FREE = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast"}


def launches(program: str) -> Counter[tuple[int, ...]]:
    """The kernels of a compiled program, by the trips of the loops around them."""
    parts = dict(re.findall(r"^(ENTRY|%\S+) .*?\{\n(.*?)^\}", program, re.M | re.S))
    found = Counter[tuple[int, ...]]()

    def visit(name: str, loops: tuple[int, ...], times: int) -> None:
        for line in parts[name].splitlines():
            operation = re.search(r" ([a-z-]+)\(", line)[1]
            if operation == "while":  # One that depends on data counts as a single trip.
                trips = int(known[1]) if (known := re.search(r'count":\{"n":"(\d+)', line)) else 1
                visit(re.search(r"body=(%[\w.-]+)", line)[1], (*loops, trips), times * trips)
            elif operation == "call":
                visit(re.search(r"to_apply=(%[\w.-]+)", line)[1], loops, times)
            elif operation not in FREE:
                found[loops] += times

    visit("ENTRY", (), 1)
    return found


if __name__ == "__main__":
    runner = make_plan("paper", {}).runner(1)
    state = jax.eval_shape(runner.init, jax.random.key(0))
    module = jax.jit(runner.update).trace(state).lower(lowering_platforms=("cuda",)).as_text()
    compiled = get_backend().compile_and_load(module, jax.devices()[:1], get_compile_options(1, 1))
    counts = launches(compiled.hlo_modules()[0].to_string())
    for loops, count in counts.most_common(5):
        print(f"{count:9,}  in loops of {' by '.join(map(str, loops)) or 'none'}")
    print(f"{counts.total():9,}  in all")
