"""The score from which each class's detections may serve as labels. Validation has no say."""

import numpy as np

from detector.data.training_set import TrainingSet
from detector.evaluation.scoring import Curve
from detector.evaluation.validation import score_samples
from detector.failures import Report
from detector.inference.windows import Detector
from robit.datasets.names import parse_name
from robit.seeds import derive_seed

_CANDIDATES = np.arange(25, 65, 5) / 100
_NEARLY_BEST = 0.01
_MIN_OBJECTS = 10
_MAX_PIXELS = 4e7


def choose_thresholds(
    detector: Detector, training: TrainingSet, failures: Report
) -> dict[str, float]:
    """From a sample of the training images. A class with few objects there gets none."""
    own = [image for image in training.images if not image.sample.is_added]
    images = [image for image in own if not parse_name(image.sample.name).copy]
    images = sorted(
        images or own or training.images, key=lambda image: derive_seed(image.sample.name)
    )
    pixels = np.cumsum([np.prod(image.size_wh) for image in images])
    samples = [image.sample for image in images[: np.searchsorted(pixels, _MAX_PIXELS) + 1]]
    curves = score_samples(detector, samples, detector.classes, failures).curves
    return {name: threshold_of(c) for name, c in curves.items() if c.objects >= _MIN_OBJECTS}


def threshold_of(curve: Curve) -> float:
    """The lowest with nearly the best F1, as scores run lower on scenes new to a model."""
    f1 = np.array([curve.at_score(threshold)["f1"] for threshold in _CANDIDATES])
    return float(_CANDIDATES[np.argmax(f1 >= f1.max() - _NEARLY_BEST) if f1.any() else -1])
