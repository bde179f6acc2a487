"""Does an augmentation raise mAP? Paired training runs, on anyone's dataset."""
