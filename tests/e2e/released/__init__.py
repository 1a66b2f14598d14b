"""Holds the program to what earlier releases stored and offered. docs/testing.md says how a format is pinned."""
