"""Do programs that fit without the shim still fit with it? `--programs=N` sets how many are tried."""

import json
import math
import random
import subprocess

import pytest
from harness import python

# What each may use of the simulator's 16 GiB.
POOL_MIB = {"tensorflow": 16384 - 1536, "jax": 16384}
LEAST_RATE = {"tensorflow": 0.97, "jax": 1}
# A sample smaller than this says little about a rate, and its programs are known to fit.
MEASURING = 100


def random_program(chance, pool):
    """Arrays of up to half the peak, freed as from a stack, as from a queue, or in any order."""
    top = chance.uniform(0.5, 0.9) * pool
    largest = top * chance.choice([0.05, 0.1, 0.25, 0.5])
    smallest = chance.choice([1, 16, largest / 8])
    # A model has many arrays of few shapes.
    sizes = [
        int(math.exp(chance.uniform(math.log(smallest), math.log(largest))))
        for _ in range(chance.randint(4, 24))
    ]
    choose = chance.choice([max, min, lambda keys: chance.choice(list(keys))])
    live, steps, peak = {}, [], 0
    for key in range(chance.randint(20, 200)):
        size = chance.choice(sizes)
        while live and (sum(live.values()) + size > top or chance.random() < 0.25):
            freed = choose(live)
            del live[freed]
            steps.append([freed, 0])
        live[key] = size
        steps.append([key, size])
        peak = max(peak, sum(live.values()))
    return steps if peak >= pool / 2 else random_program(chance, pool)


@pytest.mark.parametrize("framework", POOL_MIB)
def test_programs_that_fit_without_the_shim(framework, environment, tmp_path, pytestconfig, capsys):
    def those_that_fit(programs, **variables):
        (tmp_path / "programs").write_text(json.dumps(programs))
        command = python(framework, "random_allocations.py", framework, tmp_path / "programs")
        variables = environment(GPUSHIM_TRACE_SIZE="1MiB", **variables)
        with (tmp_path / "log").open("w") as log:
            output = subprocess.check_output(command, env=variables, stderr=log)
        return [program for program, fits in zip(programs, json.loads(output), strict=True) if fits]

    wanted = pytestconfig.getoption("programs")
    chance = random.Random(pytestconfig.getoption("seed"))
    programs = []
    while len(programs) < wanted:
        more = [random_program(chance, POOL_MIB[framework]) for _ in range(wanted - len(programs))]
        programs += those_that_fit(more, LD_PRELOAD="")

    rates = {}
    for mode in ["auto", "on", "strict"] if wanted >= MEASURING else ["auto"]:
        rates[mode] = len(those_that_fit(programs, GPUSHIM_GROWTH=mode)) / wanted
        with capsys.disabled():
            print(f"\n{framework}, {mode}: {rates[mode]:.1%} of {wanted} programs fit")
    assert rates["auto"] >= LEAST_RATE[framework]
