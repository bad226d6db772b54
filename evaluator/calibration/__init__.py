"""Measures a judge against the labels that people gave, for `crewgate calibrate`."""
