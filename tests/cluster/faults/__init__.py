"""The seeded fault suite: jobs held at a stage, faults, and what may follow from each."""
