"""Legato's version. The package's metadata is built from it, and a test holds the Helm chart to it."""

VERSION = "0.3.0"
