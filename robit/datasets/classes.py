"""The order of classes, for formats that store an index."""

from collections.abc import Iterable

# Ultralytics' order, so that its DOTA models and ours agree. v1.0 has the first fifteen.
DOTA_CLASSES = (
    "plane", "ship", "storage-tank", "baseball-diamond", "tennis-court", "basketball-court",
    "ground-track-field", "harbor", "bridge", "large-vehicle", "small-vehicle", "helicopter",
    "roundabout", "soccer-ball-field", "swimming-pool", "container-crane", "airport", "helipad",
)  # fmt: skip
_DOTA_V1_COUNT = 15


def class_order(names: Iterable[str], source_format: str) -> tuple[str, ...]:
    """
    >>> class_order(["van", "bus"], "dota"), class_order(["ship"], "hrsc")
    (('bus', 'van'), ('ship',))
    """
    found = set(names)
    if source_format == "yolo-obb":  # without names: each class is called by its index
        return tuple(map(str, range(max(map(int, found), default=0) + 1)))
    if found <= set(DOTA_CLASSES) and (source_format == "dota" or len(found) != 1):
        return DOTA_CLASSES[: max([_DOTA_V1_COUNT, *(DOTA_CLASSES.index(n) + 1 for n in found)])]
    return tuple(sorted(found))
