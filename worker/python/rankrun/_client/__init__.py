"""The client: calls on a pool's ranks, from any Python. None of it needs the extension.

A Pool turns each call into a Call, which a Group's thread carries out in a Session. Sessions belong
to a Line: one job that holds the ranks, on this machine or in a cluster.
"""
