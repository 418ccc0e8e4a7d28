"""Proves the curve core from its machine code. docs/proofs.md says what is proved and what is trusted."""
