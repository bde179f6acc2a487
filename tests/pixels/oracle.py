"""Saliency exactly as the method states it, with no regard for speed."""

import cv2
import numpy as np
from scipy import ndimage


def features(image):
    if image.ndim == 2 or (image == image[..., :1]).all():
        channels = [image if image.ndim == 2 else image[..., 0]]
    else:
        bands = cv2.cvtColor(image, cv2.COLOR_RGB2Lab) if image.shape[2] == 3 else image
        samples = bands.reshape(-1, bands.shape[2]).astype(float)
        axes = np.linalg.eigh(np.cov(samples, rowvar=False))[1].T[::-1][:3]
        channels = [bands @ (axis * np.sign(axis[np.abs(axis).argmax()])) for axis in axes]
    stretched = []
    for channel in channels:
        span = float(np.ptp(channel))
        values = (channel - float(channel.min())) * (255 / span if span >= 0.5 else 0)
        stretched.append(np.floor(values + 0.5).astype(np.uint8))
    return [ndimage.median_filter(channel, 3, mode="nearest") for channel in stretched]


def surrounded(side):
    labels, _ = ndimage.label(side, np.ones((3, 3)))
    on_border = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    return side & ~np.isin(labels, on_border)


def saliency(channels, step=8, dilation=7, thresholds=None):
    total, count = np.zeros(channels[0].shape), 0
    for index, channel in enumerate(channels):
        stepped = range(int(channel.min()), int(channel.max()), step)
        for threshold in thresholds[index] if thresholds else stepped:
            count += 1
            for side in (channel > threshold, channel <= threshold):
                active = ndimage.maximum_filter(surrounded(side), dilation, mode="constant")
                if active.any():
                    total += active / np.linalg.norm(active)
    return total / max(count, 1)
