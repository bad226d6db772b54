"""Reads back what `crewgate init` wrote."""

import yaml


def suite(folder):
    return yaml.safe_load((folder / "crewgate.yaml").read_text())


def case(folder):
    return suite(folder)["cases"][0]
