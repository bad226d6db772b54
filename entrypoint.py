"""What the action starts. Its inputs arrive as `CREWGATE_` variables."""

from evaluator.cli import main

if __name__ == "__main__":
    main(["github"])
