"""The length of a training run, which cost estimates need without importing torch."""

from kinrepro.core.settings import TrainingSettings


def count_training_samples(settings: TrainingSettings, example_count: int) -> int:
    """`settings.epochs * example_count`, limited by `settings.max_samples`."""
    sample_count = settings.epochs * example_count
    return min(sample_count, settings.max_samples or sample_count)
