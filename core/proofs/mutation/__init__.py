"""Measures whether wrong code can pass the proofs."""
