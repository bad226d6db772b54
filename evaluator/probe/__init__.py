"""Tests how a crew copes with planted instructions and with tools that fail."""
