"""NVIDIA's own cuGetProcAddress, asked everything with and without the shim."""

import itertools
import json
import re
import subprocess

import pytest
from harness import ENVS, python

RESOLVERS = ["cuGetProcAddress", "cuGetProcAddress_v2"]
VERSIONS = [0, *(1000 * major + 10 * minor for major in range(2, 15) for minor in range(10))]
FLAGS = [0, 1, 2, 3]  # Default, legacy stream, per-thread stream, invalid.


def exported_functions(library):
    symbols = subprocess.check_output(["nm", "--dynamic", "--defined-only", library], text=True)
    return {name: int(offset, 16) for offset, name in re.findall(r"(\w+) T (cu\w+)", symbols)}


def declared_functions(header):
    command = ["c++", "-E", "-x", "c++", "-D__CUDA_API_VERSION_INTERNAL", header]
    text = subprocess.check_output(command, text=True)
    return set(re.findall(r"\bCUresult\s+(cu\w+)\s*\(", text))


def every_question(exports):
    names = sorted({re.sub(r"(_v\d)?(_pt(sz|ds))?$", "", name) for name in exports})
    names += ["cuMemAlloc_v2", "cuNoSuchFunction", ""]
    by_symbol = [("dlsym", name, 0, 0) for name in exports]
    return [*itertools.product(RESOLVERS, names, VERSIONS, FLAGS), *by_symbol]


@pytest.mark.parametrize("driver", ["driver-575", "driver-595"])
def test_every_answer_leads_to_the_function_that_the_driver_chose(
    run, driver, tmp_path, pytestconfig
):
    exports = exported_functions(ENVS / driver / "libcuda.so.1")
    questions = every_question(exports)
    asked, answered = tmp_path / "questions.json", tmp_path / "answers.json"
    asked.write_text(json.dumps({"questions": questions, "offsets": list(exports.values())}))

    def answers(shim):
        command = python("python-3.12", "ask_resolver.py", asked, answered)
        ended = run(command, shim=shim, libraries=[ENVS / driver])
        assert ended.status == 0
        return json.loads(answered.read_text()), ended

    (bare, _), (shimmed, ended) = answers(shim=False), answers(shim=True)

    # The probe works: without the shim, each address is the driver's function itself.
    assert {offset for _, _, offset, direct in bare if direct} == set(exports.values())
    assert not any(direct is False for *_, direct in bare)

    rows = zip(questions, bare, shimmed, strict=True)
    assert [row for row in rows if row[1][:3] != row[2][:3]][:10] == []

    # Every function was called, and those that the headers lack are what the report warns of.
    names = {offset: name for name, offset in exports.items()}
    direct = {names[offset] for _, _, offset, direct in shimmed if direct}
    assert direct == {name for name in exports if name.startswith("cudbg")}  # The debugger's own.
    headers = pytestconfig.getoption("cuda_include")
    declared = declared_functions(headers / "cuda.h")
    if (headers / "cudaProfiler.h").exists():
        declared |= declared_functions(headers / "cudaProfiler.h")
    unknown = exports.keys() - declared - direct
    assert len(declared & exports.keys()) > 500
    assert "cuGraphicsGLRegisterBuffer" in unknown
    assert any(f"called {len(unknown)} driver functions" in w for w in ended.report["warnings"])
