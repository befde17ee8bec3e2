"""The clock of a simulated town, against a host's clock that the test moves."""

from types import SimpleNamespace

import pytest

from semsense.site import pace


@pytest.fixture
def host(monkeypatch):
    host = SimpleNamespace(steady_s=50.0, epoch_s=1000.0)
    host.monotonic, host.time = lambda: host.steady_s, lambda: host.steady_s + host.epoch_s
    monkeypatch.setattr(pace, "time", host)
    return host


@pytest.fixture
def town(host):
    town = pace.Pace()
    town.wait_for_roles()
    return town


def test_a_real_site_waits_for_nobody(host):
    real = pace.Pace()
    real.hold("rx", 1051)
    host.steady_s += 3
    assert real.now_s() == 1053


def test_it_waits_for_the_slowest_role_and_goes_on_from_there(host, town):
    town.hold("slow", 1051)
    town.hold("fast", 1052)
    host.steady_s += 3
    assert town.now_s() == 1051
    town.release("slow")
    host.steady_s += 0.5
    assert (town.now_s(), town.steady_s()) == (1051.5, 51.5)


def test_it_neither_goes_back_nor_follows_a_step_of_the_hosts(host, town):
    town.hold("late", 1040)
    host.epoch_s += 3600
    assert (town.now_s(), town.steady_s()) == (1050, 50)


def test_a_role_that_is_stuck_is_given_up(host, town):
    town.hold("stuck", 1050)
    host.steady_s += 8
    assert town.now_s() == 1053
