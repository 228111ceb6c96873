from pathlib import Path

import pytest
from runtime_support import assert_clean, executable, run, scenarios

from warpsan.driver.standin.build import real_runtime


@pytest.mark.parametrize(
    ("name", "scenario"),
    [(name, each) for name in ("driver.cu", "graph_nodes.cu") for each in scenarios(name, "works_")],
)
def test_scenario_computes_the_right_values(name, scenario, capfd):
    results = run(executable(name), scenario)
    assert capfd.readouterr().out == ""
    assert_clean(results)


@pytest.mark.parametrize(
    ("name", "scenario", "kind"),
    [
        ("driver.cu", "unmapped", "out-of-bounds"),
        ("driver.cu", "two_streams", "data-race"),
        ("graph_nodes.cu", "used_after_its_free_node", "out-of-bounds"),
        ("graph_nodes.cu", "dependency_dropped", "data-race"),
    ],
)
def test_a_bug_is_found_and_its_fix_is_clean(name, scenario, kind):
    findings = run(executable(name), scenario).findings.values()
    assert {finding.cause.kind for finding in findings} == {kind}
    assert_clean(run(executable(name), scenario, "fixed"))


def test_a_module_of_machine_code_is_inconclusive():
    [gap] = run(executable("driver.cu"), "machine_code").gaps
    assert "cubin" in gap


@pytest.mark.skipif(
    not Path(real_runtime()).with_name("libnvrtc.so.13").exists(), reason="NVRTC is not installed"
)
def test_a_kernel_from_nvrtc_is_checked():
    source = 'extern "C" __global__ void k(int* word) {\n  *word = threadIdx.x;\n}'
    results = run(executable("compiles_itself.cpp"), source)
    [finding] = results.findings.values()
    assert (finding.cause.kind, finding.parties[0].stack[0].line) == ("data-race", 2)
    assert (results.gaps, results.failures) == ([], [])


def test_a_kernel_called_like_a_function_does_not_run():
    results = run(executable("driver.cu"), "no_configuration")
    [gap] = results.gaps
    assert "without <<<" in gap
    assert (list(results.launches.values()), results.failures) == ([1], [])
