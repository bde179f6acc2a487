"""The registry of formats. To add one, write a module with a Format subclass, and list it."""

from robit.datasets.formats.base import Format
from robit.datasets.formats.dlr3k import Dlr3k
from robit.datasets.formats.dota import Dota
from robit.datasets.formats.hrsc import Hrsc
from robit.datasets.formats.plain import PlainImages
from robit.datasets.formats.ucas_aod import UcasAod
from robit.datasets.formats.voc_rotated import VocRotated
from robit.datasets.formats.yolo_obb import YoloObb
from robit.errors import UsageError

FORMATS: dict[str, Format] = {
    kind.name: kind
    for kind in (Dota(), Hrsc(), YoloObb(), UcasAod(), Dlr3k(), VocRotated(), PlainImages())
}


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise UsageError(f"format must be one of {', '.join(FORMATS)}, not {name!r}")
    return FORMATS[name]
