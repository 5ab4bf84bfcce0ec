"""What the fixtures of the cluster tests are made of."""
