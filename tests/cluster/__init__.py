"""Tests on the two-node cluster. docs/internals/contributing.md describes the fixtures."""
