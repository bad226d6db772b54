"""Scripts for working on crewgate itself."""
