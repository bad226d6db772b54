import pytest

from evaluator.sandbox.docker.images import KEPT, REPOSITORY, prune


class Engine:
    """Lists images as Docker or Podman does. Each also has a tag that the user gave it."""

    def __init__(self, prefix):
        self.prefix, self.removed = prefix, []

    def images(self, name):
        return [{"Id": f"{number:02}"} for number in range(KEPT + 2)]

    def inspect_image(self, key):
        tags = [f"{self.prefix}{REPOSITORY}:{key}", f"registry.example/{REPOSITORY}:{key}"]
        return {"RepoTags": tags, "Metadata": {"LastTagTime": key}}

    def remove_image(self, tag):
        self.removed.append(tag)


@pytest.mark.parametrize("prefix", ["", "docker.io/library/", "localhost/"])
def test_old_images_are_pruned_however_the_engine_spells_a_local_tag(prefix):
    engine = Engine(prefix)
    prune(engine)
    assert engine.removed == [f"{prefix}{REPOSITORY}:00", f"{prefix}{REPOSITORY}:01"]
