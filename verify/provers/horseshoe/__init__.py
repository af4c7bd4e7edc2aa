"""Witnesses of chaos, built around a saddle cycle."""
