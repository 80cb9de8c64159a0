"""From sound to frames: reading, resampling, filterbanks, endpoint detection, augmentation."""
