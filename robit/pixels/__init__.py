"""Arrays in, arrays out: saliency, regions and bitplanes."""
