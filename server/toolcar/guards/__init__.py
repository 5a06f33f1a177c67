"""Each guard is one step of the pipeline."""
