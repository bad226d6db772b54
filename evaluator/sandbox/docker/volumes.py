"""Keeps a crew's packages in a volume, which its image names in a label.

Committing a gigabyte of packages as a layer takes longer than installing them. The image is
committed last, so a volume that an image names is complete, and is never written to again.
"""

import contextlib
import uuid
from typing import Any

from docker import APIClient
from docker.errors import APIError, NotFound
from docker.types import Mount

MOUNT_POINT = "/opt/crewgate"
IMAGE_LABEL = "crewgate.packages"
"""The label of an image whose value is the name of its volume."""
VOLUME_LABEL = "crewgate.repository"
"""The label of a volume, and of its image, whose value is that image's repository."""


def owned_by(repository: str) -> str:
    """Return the label, with its value, that the repository's volumes and images have."""
    return f"{VOLUME_LABEL}={repository}"


def new_volume(repository: str) -> Mount:
    """Return a mount whose volume is made with its container, and so is in use from the start."""
    return Mount(MOUNT_POINT, f"{repository}-{uuid.uuid4().hex}", labels={VOLUME_LABEL: repository})


def read_only(volume: str, target: str = MOUNT_POINT) -> Mount:
    """Return a mount through which a container cannot change the volume."""
    return Mount(target, volume, read_only=True, no_copy=True)


def volume_of(api: APIClient, image: dict[str, Any]) -> str | None:
    """Return the name of the image's volume, or None if it has none or that has been removed."""
    if name := ((image["Config"] or {}).get("Labels") or {}).get(IMAGE_LABEL):
        with contextlib.suppress(NotFound):
            # The engine makes an empty volume, with no label, if a missing one is mounted.
            if VOLUME_LABEL in (api.inspect_volume(name)["Labels"] or {}):
                return str(name)
    return None


def remove_unused(api: APIClient, repository: str) -> None:
    """Remove the volumes that no container has mounted and no image names."""
    with contextlib.suppress(APIError):
        # In the other order, a build that ended between the two listings would lose its volume.
        idle = api.volumes({"label": owned_by(repository), "dangling": True})["Volumes"]
        # An image counts even if a second build has taken its tag, since its run may be starting.
        images = api.images(filters={"label": IMAGE_LABEL})
        named = {image["Labels"][IMAGE_LABEL] for image in images}
        for name in {volume["Name"] for volume in idle or ()} - named:
            with contextlib.suppress(APIError):  # Another run may be removing it too.
                api.remove_volume(name)
