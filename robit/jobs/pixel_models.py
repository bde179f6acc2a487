"""The rule by which a dataset's images are brought to 8 bits, for those who train on it."""

from robit.datasets.discovery.listing import MANIFEST_NAME
from robit.datasets.images.survey import survey, telling_headers
from robit.datasets.model import Dataset
from robit.jobs.output.manifest_reading import read_manifest_header
from robit.jobs.written import enclosing_out
from robit.pixels.model import PixelModel


def pixel_model_of(dataset: Dataset, workers: int | None = None) -> PixelModel:
    """The one that the job which wrote the dataset recorded, or else one from its pixels.

    A recorded model holds for the job's source images too, whatever their depth and bands.
    """
    known, out = PixelModel(), enclosing_out(dataset.root.absolute())
    if out and (stored := read_manifest_header(out / MANIFEST_NAME).decisions.get("images")):
        known = PixelModel.from_json(stored)
    if known.bands or known.stretches:
        return known
    return survey(
        telling_headers([sample.image for sample in dataset.samples], workers), workers, known
    )
