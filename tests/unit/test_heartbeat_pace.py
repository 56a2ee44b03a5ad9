"""A large fleet's heartbeats are spaced out, within a bound."""

import pytest

from gatewright.watcher.pacing import heartbeat_factor


@pytest.mark.parametrize(("clusters", "seconds"), [(1, 5), (25, 5), (50, 10), (150, 30), (1000, 30)])
def test_the_default_heartbeat_of_a_hosted_cluster(clusters, seconds):
    assert 5 * heartbeat_factor(clusters) == seconds
