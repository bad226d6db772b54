"""Measures a judge against the labels that people gave, for `calibrate` and for the comment."""
