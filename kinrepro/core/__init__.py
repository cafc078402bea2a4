"""Settings, the cache, plug-ins, workers, seeds, errors and atomic writes."""
