"""Running a sweep: cutting it into blocks, measuring them, and saving the samples."""
