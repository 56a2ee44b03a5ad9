"""Decides what should exist on each cluster, and makes it so.

A change takes this way. `service.py` hears of it from the bus, and `cluster.py` wakes each controller that watches its
kind. That controller's loop (`loop.py`) reads its inputs and calls its pure `reconcile`, which returns an `Outcome`.
`executor/` carries out the outcome's steps. `report.py` merges the outcomes of all controllers, and `reporter.py`
publishes the result, which the status service writes as conditions.

An upgrade involves two controllers. The control plane describes what it wants to deploy as a `Change`, and holds Helm
back. The rollout rehearses that change, pauses the Gateways' Deployments, and answers with a `Clearance`. Helm then
runs, and the rollout releases the Deployments in batches. Both messages are declared in `results.py`.
"""
