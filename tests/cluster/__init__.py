"""Tests on the two-node cluster of ./dev cluster. docs/cluster.md describes the fixtures."""
