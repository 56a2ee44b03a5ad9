"""Turns the installer's reports into conditions and Kubernetes Events, and mirrors CSVs into ClusterOperators."""
