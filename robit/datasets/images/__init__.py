"""Reading and writing images, with their depth, bands and georeferencing."""

from robit.datasets.images.headers import Header, read_header
from robit.datasets.images.reading import Raster, read_image, read_raster

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}

__all__ = ["IMAGE_SUFFIXES", "Header", "Raster", "read_header", "read_image", "read_raster"]
