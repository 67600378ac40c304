"""`make test-firecracker`. The checks are in brought.py."""

import pytest
from host import kvm_works
from scenario import checks_of, outcomes_of


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    return outcomes_of("brought", tmp_path_factory.mktemp("host"), emulated=not kvm_works())


@pytest.mark.parametrize("check", checks_of("brought"))
def test_with_what_others_made(outcomes, check):
    assert not outcomes[check], outcomes[check]
