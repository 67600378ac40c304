"""mayfly-firecracker with real VMs. The checks are in tests/firecracker/own_kernel.py."""

import sys

import pytest
from host import HERE, kvm_works

sys.path.append(str(HERE.parent / "firecracker"))
from scenario import checks_of, outcomes_of  # noqa: E402


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    return outcomes_of("own_kernel", tmp_path_factory.mktemp("host"), emulated=not kvm_works())


@pytest.mark.parametrize("check", checks_of("own_kernel"))
def test_on_a_vm(outcomes, check):
    assert not outcomes[check], outcomes[check]
