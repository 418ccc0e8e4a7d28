"""Sweeps: their files, certificates, planning and running."""
